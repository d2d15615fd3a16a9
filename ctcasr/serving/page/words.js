// A recording's words: text that can be selected, played from any word, and corrected.
// They are one stop for Tab, and the arrows move among them.

const DOUBTFUL = 0.6;
const PARAGRAPH = 0.7, LEAD = 0.05, ADDED_WORD = 0.4; // seconds

export class Words {
  #all = []; // each has its span, the gap before it, and its original and present text
  #ofSpan = new WeakMap();
  #chosen;
  #playing;

  constructor(element, player, { onChange, onPlay }) {
    Object.assign(this, { element, player, onChange, onPlay });
    const onWord = (handle) => (event) => {
      const word = this.#ofSpan.get(event.target);
      if (word) handle(word, event);
    };
    element.addEventListener("focusin", onWord((word) => this.#choose(word)));
    // If an open field closed now, the words would move from under the pointer before the click.
    element.onmousedown = onWord((_, event) => element.querySelector("input") && event.preventDefault());
    element.onclick = onWord((word) => {
      if (!getSelection().isCollapsed) return;
      word.span.focus();
      this.#play(word);
    });
    element.ondblclick = onWord((word) => this.correct(word));
    element.onkeydown = onWord((word, event) => this.#press(word, event));
    player.ontimeupdate = () => this.#follow();
  }

  get length() {
    return this.#all.length;
  }

  /** Add timed words. Their `text` shows which of them have a space before them. */
  add(words, text, offset = 0) {
    let place = 0;
    for (const { word: original, start, end, probability, conf } of words) {
      const found = text.indexOf(original, place), span = document.createElement("span");
      const word = { original, text: original, span, start: start + offset, end: end + offset };
      Object.assign(word, { confidence: probability ?? conf, index: this.length });
      const opens = word.start - (this.#all.at(-1)?.end ?? -Infinity) >= PARAGRAPH;
      word.gap = opens ? "\n" : found === place ? "" : " ";
      place = found + original.length;
      if (opens) this.element.append(document.createElement("p"));
      this.element.lastChild.append(word.gap === " " ? " " : "", span);
      Object.assign(span, { role: "button", tabIndex: -1 });
      span.title = `${word.start.toFixed(2)} s, confidence ${word.confidence.toFixed(2)}`;
      span.dataset.was = original;
      this.#ofSpan.set(span, word);
      this.#all.push(word);
      this.#show(word);
      if (!this.#chosen) this.#choose(word);
    }
  }

  get text() {
    const lines = this.#all.map((word) => word.gap + word.text).join("").split("\n");
    return lines.map((line) => line.trim().replace(/ +/g, " ")).filter(Boolean).join("\n") + "\n";
  }

  /** Each as [text, start, end, confidence]. Words typed in place of one share its time. */
  timed(duration) {
    const rows = [];
    for (const word of this.#all.filter((each) => each.text)) {
      const typed = word.text.split(" "), kept = typed.indexOf(word.original);
      let { start, end } = word;
      if (kept >= 0 && typed.length > 1) {
        // Words that were missed were spoken in the pause beside the one that was not.
        const earliest = Math.max(rows.at(-1)?.[2] ?? 0, this.#all[word.index - 1]?.end ?? 0);
        const latest = this.#all[word.index + 1]?.start ?? duration;
        start = Math.min(start, Math.max(start - kept * ADDED_WORD, earliest));
        end = Math.max(end, Math.min(end + (typed.length - 1 - kept) * ADDED_WORD, latest));
      }
      const at = (place) => Math.min(start + ((end - start) * place) / typed.length, duration);
      const time = (place) => Math.min(+at(place).toFixed(3), duration);
      const confidence = word.text === word.original ? word.confidence : 1;
      typed.forEach((text, place) => rows.push([text, time(place), time(place + 1), confidence]));
    }
    return rows;
  }

  /** Put a field in the word's place. The recording plays on meanwhile. */
  correct(word = this.#chosen) {
    const field = document.createElement("input");
    Object.assign(field, { value: word.text, placeholder: word.original, dir: "auto" });
    Object.assign(field, { autocapitalize: "off", spellcheck: false });
    field.ariaLabel = `Correction of ${word.original}`;
    field.oninput = () => (field.size = Math.max(field.value.length + 1, 6));
    field.oninput();
    const close = (keeps) => {
      field.onblur = null;
      const typed = field.value.trim().replace(/\s+/g, " ");
      if (keeps && typed !== word.text) {
        word.text = typed;
        this.onChange();
      }
      this.#show(word);
      field.replaceWith(word.span);
    };
    field.onblur = () => document.hasFocus() && close(true); // not for a look at another window
    field.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape", "Tab"].includes(event.key)) return;
      event.preventDefault();
      close(event.key !== "Escape");
      word.span.focus();
      const next = event.key === "Tab" && this.#all[word.index + (event.shiftKey ? -1 : 1)];
      if (next) this.correct(next);
    };
    this.#choose(word);
    word.span.replaceWith(field);
    field.focus();
    field.select();
  }

  #show({ span, text, original, confidence }) {
    span.textContent = text;
    span.ariaLabel = text ? null : `${original}, deleted`;
    span.classList.toggle("corrected", text !== original);
    span.classList.toggle("doubtful", text === original && confidence < DOUBTFUL);
  }

  #choose(word) {
    for (const [each, is] of [[this.#chosen, false], [word, true]]) {
      each?.span.classList.toggle("chosen", is);
      each?.span.setAttribute("tabindex", is ? 0 : -1);
    }
    this.#chosen = word;
  }

  #play(word) {
    this.onPlay(Math.max(word.start - LEAD, 0));
  }

  #press(word, event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const onward = getComputedStyle(this.element).direction === "rtl" ? -1 : 1;
    const line = word.span.parentNode;
    const target = {
      ArrowRight: this.#all[word.index + onward]?.span,
      ArrowLeft: this.#all[word.index - onward]?.span,
      ArrowDown: line.nextSibling?.firstElementChild,
      ArrowUp: line.previousSibling?.firstElementChild,
      Home: this.#all[0].span,
      End: this.#all.at(-1).span,
    }[event.key];
    if (target) {
      target.focus({ preventScroll: true });
      target.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") this.correct(word);
    else if (event.key !== " ") return;
    else if (this.player.paused) this.#play(word);
    else {
      this.player.pause();
      this.#playing?.span.focus(); // so that the word to correct is at hand
    }
    event.preventDefault();
  }

  #follow() {
    const time = this.player.currentTime + LEAD + 0.001;
    this.#playing?.span.classList.remove("playing");
    this.#playing = this.#all.findLast((word) => word.start <= time);
    this.#playing?.span.classList.add("playing");
  }
}

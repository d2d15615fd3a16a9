// One recording on the page, with its own name, progress, player, words and downloads.

import { Problem, tell, written } from "./server.js";
import { Words } from "./words.js";

export const cards = new Set();

export class Card {
  duration = 0; // in seconds
  isUnsaved = false; // it has dictation or corrections that no download holds
  isRecording = false;
  onCancel = null; // while there is work to cancel
  #audio;

  constructor(name, { isDictation = false } = {}) {
    Object.assign(this, { name, isDictation });
    this.element = document.getElementById("card").content.firstElementChild.cloneNode(true);
    document.getElementById("cards").prepend(this.element);
    this.part("h2").textContent = this.element.ariaLabel = name;
    this.player = this.part("audio");
    this.words = new Words(this.part(".words"), this.player, {
      onChange: () => (this.isUnsaved = true),
      onPlay: (time) => this.#play(time),
    });
    this.player.onplay = () => cards.forEach((card) => card !== this && card.player.pause());
    this.part(".correct").onclick = () => this.words.correct();
    this.part(".cancel").onclick = () => this.onCancel();
    this.part(".remove").onclick = () => {
      if (!this.isUnsaved || confirm(`Remove ${name}? Its text has not been saved.`)) this.remove();
    };
    for (const button of this.element.querySelectorAll("[data-format]"))
      button.onclick = () => this.#download(button.dataset.format).catch((x) => this.tell(x));
    cards.add(this);
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  tell(news) {
    tell(this.part(".message"), news);
  }

  setAudio(audio) {
    this.#audio = audio;
    URL.revokeObjectURL(this.player.src);
    this.player.src = URL.createObjectURL(audio);
  }

  addWords(words, text, offset) {
    this.words.add(words, text, offset);
    this.isUnsaved ||= this.isDictation && words.length > 0;
    this.refresh();
  }

  /** `share` is from 0 to 1, or undefined where it is not known. */
  progress(message, share) {
    if (share === undefined) this.part("progress").removeAttribute("value");
    else this.part("progress").value = share;
    if (this.part(".message").textContent !== message) this.tell(message);
  }

  /** Show the controls that apply now. If one that has the focus goes, the heading takes it. */
  refresh() {
    const active = document.activeElement, hasWords = this.words.length > 0;
    const shown = {
      ".work": this.onCancel,
      ".remove": !this.onCancel && !this.isRecording,
      ".retry": this.part(".retry").onclick,
      ".tools": hasWords || (this.isDictation && this.#audio),
      ".correct": hasWords,
      ".help": hasWords,
      ".downloads": hasWords && !this.onCancel,
      "[data-format=wav]": this.isDictation && !this.isRecording,
      "[data-format=csv]": !this.isRecording,
      audio: !this.isRecording,
    };
    for (const [selector, is] of Object.entries(shown)) this.part(selector).hidden = !is;
    if (this.element.contains(active) && active.closest("[hidden]")) this.part("h2").focus();
  }

  remove() {
    if (this.element.contains(document.activeElement)) document.getElementById("choose").focus();
    this.player.pause();
    URL.revokeObjectURL(this.player.src);
    this.element.remove();
    cards.delete(this);
  }

  #play(time) {
    if (this.isRecording) return;
    this.player.currentTime = time;
    this.player.play().catch((error) => {
      const message = "This browser cannot play this kind of file. To listen, convert it to WAV.";
      if (error.name !== "AbortError") this.tell(new Problem(message));
    });
  }

  async #download(format) {
    if (format === "wav") return save(this.#audio, this.name);
    const name = `${this.name.replace(/(.)\.[^.]*$/, "$1")}.${format}`, text = this.words.text;
    // Text needs no server, so that dictation can be saved after the server has gone.
    if (format === "txt") save(new Blob([text], { type: "text/plain" }), name);
    else save(await written(format, this.name, this.duration, this.words.timed(this.duration)), name);
    this.isUnsaved &&= text !== this.words.text;
    if (format === "csv") {
      const audio = this.isDictation ? "Download the audio too. " : "";
      this.tell(`${audio}Put ${name} beside ${this.name}, and give it to ctcasr train as data.root.`);
    }
  }
}

function save(blob, name) {
  const link = document.createElement("a");
  // With a type of its own, a browser may add that type's suffix to the name.
  link.href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

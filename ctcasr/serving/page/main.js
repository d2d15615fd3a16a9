// The page's two jobs: recognising files, and dictation. Each gets a card, and erases no other's text.

import { Card, cards } from "./card.js";
import { dictate } from "./microphone.js";
import { admitted, tell, transcribe } from "./server.js";

const $ = (id) => document.getElementById(id);
const say = (news) => tell($("status"), news);
const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
let uploads = Promise.resolve(); // They go one at a time, to leave the server's places to others.
let dictation; // its AbortController, while there is one

/** Forget failures that left nothing, as the user has moved on. */
function tidy() {
  if (!dictation) say("");
  for (const card of cards)
    if (!card.onCancel && !card.words.length && !card.isDictation) card.remove();
}

function recognise(file) {
  const card = new Card(file.name), work = new AbortController(), { signal } = work;
  let reached = 0;

  function finish(news, canRetry) {
    card.onCancel = null;
    card.tell(news);
    if (canRetry) {
      card.part(".retry").onclick = () => {
        if (!card.isUnsaved) card.remove();
        recognise(file).part(".cancel").focus();
      };
    }
    card.refresh();
  }
  const soFar = () => (card.words.length ? ` The text ends at ${clock(reached)}.` : "");

  function onSent(share) {
    if (share < 1) card.progress("Uploading…", share);
    else card.progress("Waiting for the server…");
  }

  function onPart({ words, delta, end, duration }) {
    [reached, card.duration] = [end, duration];
    card.addWords(words, delta);
    card.progress(`Recognising… ${clock(end)} of ${clock(duration)}`, end / duration || 0);
  }

  card.onCancel = () => {
    work.abort();
    finish(`Cancelled.${soFar()}`, true);
  };
  card.setAudio(file);
  card.progress("Waiting…");
  card.refresh();
  uploads = uploads.then(async () => {
    try {
      await transcribe(file, signal, onSent, onPart);
      finish(card.words.length ? "Done." : "No words were recognised.", false);
    } catch (error) {
      if (signal.aborted) return;
      error.message += soFar();
      finish(error, true);
    }
  });
  return card;
}

function open(files) {
  if (files.length) tidy();
  [...files].forEach(recognise);
}

$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  open($("file").files);
  $("file").value = ""; // or choosing the same file again would be no change
};
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  $("drop").classList.remove("over");
  open(event.dataTransfer.files);
};

// The button is never disabled, which would take the focus from it.
$("microphone").onclick = async () => {
  if (dictation) {
    say("Finishing…");
    return dictation.abort();
  }
  tidy();
  dictation = new AbortController();
  $("microphone").textContent = "Stop the microphone";
  say("Starting the microphone…");
  try {
    await dictate(dictation.signal, () => say("Listening…"));
    say("The microphone is off.");
  } catch (error) {
    say(error === dictation.signal.reason ? "The microphone is off." : error);
  }
  dictation = null;
  $("microphone").textContent = "Start the microphone";
};

window.onbeforeunload = (event) => {
  if ([...cards].some((card) => card.isUnsaved)) event.preventDefault();
};

admitted().catch(say);

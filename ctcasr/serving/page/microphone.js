// Dictation: the microphone's samples go to the server's WebSocket, and are kept to be played.

import { Card, cards } from "./card.js";
import { BUSY, Problem, UNREACHABLE, admitted, openSocket } from "./server.js";

const BY_ERROR = {
  NotAllowedError: "The microphone is blocked. Allow it in this site's settings, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};
const BY_CLOSE_CODE = { 1012: "The server has stopped.", 1013: BUSY };
const NORMAL = 1000;
const PATIENCE = 30_000; // milliseconds that the last words are waited for

let take; // the latest dictation: its card, its sample rate and its blocks of samples

/** Dictate until `signal` aborts. It goes on from the last dictation, if that is the newest card. */
export async function dictate(signal, onListening) {
  if (!navigator.mediaDevices)
    throw new Problem("Browsers allow the microphone only on localhost or over HTTPS.");
  await admitted(signal);
  const audio = { echoCancellation: false, noiseSuppression: false, channelCount: 1 };
  const input = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Problem(BY_ERROR[error.name] ?? "The microphone cannot be used.", `${error}`);
  });
  const context = new AudioContext();
  const release = () => input.getTracks().forEach((track) => track.stop());
  try {
    await context.audioWorklet.addModule("page/tap.js");
    const tap = new AudioWorkletNode(context, "tap", { numberOfOutputs: 0 }), socket = openSocket();
    const closed = new Promise((resolve) => (socket.onclose = resolve));
    await Promise.race([closed, new Promise((resolve) => (socket.onopen = resolve))]);
    if (socket.readyState !== WebSocket.OPEN) throw new Problem(UNREACHABLE);
    if (signal.aborted) return socket.close();

    const { card, rate, blocks } = takeAt(context.sampleRate), offset = card.duration;
    socket.send(JSON.stringify({ config: { sample_rate: rate } }));
    socket.onmessage = ({ data }) => {
      const { partial, result, text } = JSON.parse(data);
      card.part(".partial").textContent = partial ?? "";
      if (result) card.addWords(result, ` ${text}`, offset);
    };
    tap.port.onmessage = ({ data }) => {
      blocks.push(data);
      card.duration += data.length / rate;
      if (socket.readyState === WebSocket.OPEN) socket.send(data);
    };
    context.createMediaStreamSource(input).connect(tap);
    const stop = () => {
      tap.port.onmessage = null;
      release();
      if (socket.readyState === WebSocket.OPEN) socket.send('{"eof" : 1}');
      setTimeout(() => socket.close(), PATIENCE);
    };
    signal.onabort = input.getTracks()[0].onended = stop;
    cards.forEach((each) => each.player.pause());
    card.isRecording = true;
    card.tell("");
    card.refresh();
    onListening();

    const { code, reason } = await closed;
    tap.port.onmessage = null;
    card.isRecording = false;
    card.setAudio(wav(blocks, rate));
    if (code === NORMAL) card.part(".partial").textContent = "";
    if (!card.words.length) card.tell("No words were recognised.");
    card.refresh();
    if (code !== NORMAL) {
      const cause = BY_CLOSE_CODE[code] ?? "The connection to the server was lost.";
      throw new Problem(card.words.length ? `${cause} Your text is kept below.` : cause, reason);
    }
  } finally {
    release();
    context.close();
  }
}

function takeAt(rate) {
  if (take?.rate !== rate || take.card !== [...cards].at(-1)) {
    const now = new Date(), local = new Date(now - now.getTimezoneOffset() * 60_000);
    const time = local.toISOString().slice(0, 19).replace(/[T:]/g, "-");
    take = { card: new Card(`dictation-${time}.wav`, { isDictation: true }), rate, blocks: [] };
  }
  return take;
}

function wav(blocks, rate) {
  const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const long = (...values) => new Uint32Array(values), short = (...values) => new Uint16Array(values);
  const header = ["RIFF", long(36 + size), "WAVEfmt ", long(16), short(1, 1), long(rate, 2 * rate)];
  header.push(short(2, 16), "data", long(size));
  return new Blob([...header, ...blocks], { type: "audio/wav" });
}

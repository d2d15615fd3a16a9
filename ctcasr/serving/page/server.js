// Requests to the server, the key that they need, and plain words for how they fail.

const form = document.getElementById("locked"), field = document.getElementById("key");
let key = "";

/** A failure in words for the user. The `detail` is the server's or the browser's own. */
export class Problem extends Error {
  constructor(message, detail = "", status = 0) {
    super(message);
    Object.assign(this, { detail, status });
  }
}

export const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";
export const BUSY = "The server is busy. Try again in a moment.";
const BY_STATUS = {
  401: "The server needs another API key. Try again to give it.",
  403: "The server does not accept this page's address. Whoever runs it can allow that.",
  408: "The upload stalled. Check your connection, and try again.",
  413: "This recording is too large for the server. Split it, or compress it.",
  429: BUSY,
  502: UNREACHABLE,
  503: UNREACHABLE,
  504: "The server took too long to answer. Try again.",
};
const BY_CODE = {
  invalid_audio: "This file cannot be read as a recording. It may be damaged, or hold no sound.",
  audio_too_long: "This recording is too long for the server. Split it.",
};

function refusal(status, body) {
  let error = { message: `HTTP status ${status}` };
  try {
    error = JSON.parse(body).error ?? error;
  } catch {
    // A proxy's error is a page of its own.
  }
  const message = BY_CODE[error.code] ?? BY_STATUS[status];
  return new Problem(message ?? "Something went wrong in the server. Try again.", error.message, status);
}

/** Put a message, or an error with its detail folded away, in a live region. */
export function tell(region, news) {
  const failed = news instanceof Error;
  if (failed && !(news instanceof Problem)) news = new Problem("Something went wrong.", `${news}`);
  region.classList.toggle("error", failed);
  region.textContent = failed ? news.message : news;
  if (news.detail) {
    const details = document.createElement("details"), summary = document.createElement("summary");
    summary.textContent = "Details";
    details.append(summary, news.detail);
    region.append(details);
  }
}

// Unlike fetch, XMLHttpRequest tells how much of a file has been sent.
function post(path, body, { signal, type = "text", onSent, onText } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.responseType = type;
    const bytes = String.fromCharCode(...new TextEncoder().encode(key)); // as a header holds them
    if (key) request.setRequestHeader("Authorization", `Bearer ${bytes}`);
    if (onSent) request.upload.onprogress = ({ loaded, total }) => onSent(loaded / total);
    request.onprogress = () => request.status === 200 && onText?.(request.response);
    request.onerror = () => reject(new Problem(UNREACHABLE));
    request.onabort = () => reject(signal?.reason ?? new Problem(UNREACHABLE));
    request.onload = async () => {
      if (request.status === 200) resolve(request.response);
      else reject(refusal(request.status, await new Response(request.response).text()));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

let beforeKey; // what had the focus when the key was asked for

form.onsubmit = (event) => {
  event.preventDefault();
  key = field.value.trim();
};

/** The server's limits, once it has accepted this page. It asks for a key until one is right. */
export async function admitted(signal) {
  for (;;) {
    const tried = key;
    try {
      const limits = JSON.parse(await post("page/access", null, { signal }));
      if (form.contains(document.activeElement)) beforeKey.focus();
      form.hidden = true;
      return limits;
    } catch (error) {
      if (error.status !== 401) throw error;
    }
    if (key !== tried) continue;
    const note = key ? "That key is wrong. Check it, and try again." : "This server needs a key.";
    document.getElementById("key-note").textContent = note;
    if (!form.contains(document.activeElement)) {
      const active = document.activeElement;
      beforeKey = active === document.body ? document.getElementById("choose") : active;
    }
    form.hidden = false;
    field.focus();
    field.select();
    await new Promise((resolve, reject) => {
      form.addEventListener("submit", resolve, { once: true });
      signal?.addEventListener("abort", () => reject(signal.reason));
    });
  }
}

/** Calls `onSent` with the share that is uploaded, and then `onPart` as words are recognised. */
export async function transcribe(file, signal, onSent, onPart) {
  const { max_upload_mb: most } = await admitted(signal);
  if (file.size > most * 1e6) throw new Problem(BY_STATUS[413], `The limit is ${most} MB.`);
  await file.slice(0, 1).arrayBuffer().catch((error) => {
    throw new Problem("This cannot be opened. Is it a folder, or has it changed?", `${error}`);
  });
  const body = new FormData();
  body.append("file", file);
  body.append("response_format", "verbose_json");
  body.append("stream", "true");
  let read = 0, last;
  function onText(text) {
    for (let end; (end = text.indexOf("\n\n", read)) >= 0; read = end + 2) {
      last = JSON.parse(text.slice(read + "data:".length, end));
      if (last.type === "transcript.text.delta") onPart(last);
    }
  }
  onText(await post("v1/audio/transcriptions", body, { signal, onSent, onText }));
  if (last?.error) throw refusal(500, JSON.stringify(last));
  if (last?.type !== "transcript.text.done") throw new Problem(UNREACHABLE);
}

/** Timed words as a file of subtitles, or a sheet to train on. */
export async function written(format, name, duration, words) {
  await admitted();
  return post("page/download", JSON.stringify({ format, name, duration, words }), { type: "blob" });
}

export function openSocket() {
  const url = new URL(".", location.href.replace(/^http/, "ws"));
  if (key) url.searchParams.set("key", key);
  return new WebSocket(url);
}

// This runs on the audio thread, and hands over blocks of 16-bit samples.

const BLOCK_SECONDS = 0.1;

registerProcessor("tap", class extends AudioWorkletProcessor {
  held = [];

  process([[samples]]) {
    for (const sample of samples ?? []) this.held.push(Math.max(-1, Math.min(1, sample)) * 32767);
    if (this.held.length >= BLOCK_SECONDS * sampleRate)
      this.port.postMessage(Int16Array.from(this.held.splice(0)));
    return true;
  }
});

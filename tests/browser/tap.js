// Records all that the page sends to the speakers, sample for sample, in `window.heard`.
const RECORDER = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([input]) {
    this.port.postMessage(input);
    return true;
  }
})`;
const connect = AudioNode.prototype.connect;
window.heard = [[], []];

// The clock stands still until the recorder has loaded, or a busy machine would miss the first sound.
window.AudioContext = class extends AudioContext {
  tap = new GainNode(this, { channelCount: 2, channelCountMode: "explicit" });
  #recording = Promise.all([this.suspend(), this.#record()]);

  resume() {
    return this.#recording.then(() => this.state === "closed" || super.resume());
  }

  async #record() {
    window.heardRate = this.sampleRate;
    await this.audioWorklet.addModule(`data:text/javascript,${encodeURIComponent(RECORDER)}`);
    const recorder = new AudioWorkletNode(this, "tap", { numberOfOutputs: 0 });
    recorder.port.onmessage = ({ data }) => {
      for (const channel of [0, 1]) window.heard[channel].push(...(data[channel] ?? new Float32Array(128)));
    };
    connect.call(this.tap, recorder);
  }
};

AudioNode.prototype.connect = function (target, ...rest) {
  if (target instanceof AudioDestinationNode) connect.call(this, this.context.tap);
  return connect.call(this, target, ...rest);
};

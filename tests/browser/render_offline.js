// The player's own parts on an offline clock. Each later chunk, and then the file, comes at the next of `arrivals`.
async ({data, file, chunks = [], arrivals = [], head = [0, 0], seconds, loop = false}) => {
  const part = (name) => import(`/livepaper/widgets/ambisonic-${name}.js`);
  const [{binauralGraph}, {Transport}, {Clip, checked}] = await Promise.all(["graph", "transport", "clip"].map(part));
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
  const unpack = ({dtype, bdata}) => new ({f4: Float32Array, i2: Int16Array}[dtype])(bytes(bdata));
  const info = checked(data, unpack);
  const context = new OfflineAudioContext(2, seconds * info.rate, info.rate);
  const [graph, clip] = [binauralGraph(context, info.filters), new Clip(info.rate, info.samples)];
  const transport = new Transport(context, clip, graph.input);
  graph.output.connect(context.destination);
  graph.face(...head);
  graph.setGain(info.gain);
  transport.setLoop(loop);
  const deliver = (chunk) => chunk ? clip.append(unpack(chunk.audio), chunk.scale) : clip.load(bytes(file), info.scale);
  await deliver(chunks[0]);
  transport.play(0);
  const start = transport.blocks[0].at;
  arrivals.forEach((time, index) => context.suspend(time).then(async () => {
    await deliver(chunks[index + 1]);
    transport.pump();
    context.resume();
  }));
  const ears = await context.startRendering();
  const text = (ear) => btoa(Array.from(new Uint8Array(ears.getChannelData(ear).buffer), (byte) => String.fromCharCode(byte)).join(""));
  return {start, underruns: transport.underruns, ears: [text(0), text(1)]};
}

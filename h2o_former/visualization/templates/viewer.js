const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const millimetres = new Int16Array(bytes(data.millimetres).buffer);
const present = bytes(data.present);
const [video, canvas, timeline, cursor, now] = ["video", "canvas", "#timeline", "#cursor", "#now"].map((name) =>
  document.querySelector(name),
);
const duration = data.times.at(-1) + (data.times[1] ?? 1 / 30);
const percent = (seconds) => `${(100 * seconds) / duration}%`;
// `entity` counts slots through all frames.
const point = (entity, index) => millimetres.subarray((entity * 21 + index) * 3, (entity * 21 + index + 1) * 3);

const centre = [0, 0, 0];
const shown = present.reduce((sum, flag) => sum + flag, 0);
present.forEach((flag, entity) => flag && point(entity, 0).forEach((value, axis) => (centre[axis] += value / shown)));
let yaw = 0.5;
let pitch = -0.3;

function frameAt(seconds) {
  let [low, high] = [0, data.times.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (data.times[middle] <= seconds + 0.001) low = middle;
    else high = middle - 1;
  }
  return low;
}

function toCanvas(position) {
  const [x, y, z] = centre.map((middle, axis) => position[axis] - middle);
  const across = x * Math.cos(yaw) + z * Math.sin(yaw);
  const away = z * Math.cos(yaw) - x * Math.sin(yaw);
  const down = y * Math.cos(pitch) + away * Math.sin(pitch);
  const scale = (2 * Math.min(canvas.width, canvas.height)) / Math.max(100, 1100 + away * Math.cos(pitch) - y * Math.sin(pitch));
  return [canvas.width / 2 + across * scale, canvas.height / 2 + down * scale];
}

function stroke(lines, colour, width) {
  const pen = canvas.getContext("2d");
  Object.assign(pen, { strokeStyle: colour, lineWidth: width * devicePixelRatio, lineCap: "round" });
  pen.beginPath();
  for (const [from, to] of lines) {
    pen.moveTo(...toCanvas(from));
    pen.lineTo(...toCanvas(to));
  }
  pen.stroke();
}

function draw() {
  const seconds = video.currentTime;
  const frame = frameAt(seconds);
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const floor = (x, z) => [centre[0] + x, centre[1] + 150, centre[2] + z];
  for (let step = -200; step <= 200; step += 100) {
    stroke([[floor(step, -200), floor(step, 200)], [floor(-200, step), floor(200, step)]], "#ffffff30", 1);
  }
  data.edges.forEach((edges, slot) => {
    const entity = frame * 3 + slot;
    if (present[entity]) stroke(edges.map((ends) => ends.map((end) => point(entity, end))), data.colours[slot], 3);
  });
  const segment = data.segments.find((each) => each.start_s <= seconds + 0.001 && seconds + 0.001 < each.end_s);
  cursor.style.left = percent(seconds);
  now.textContent = `${seconds.toFixed(2)} s, frame ${frame}` + (segment ? `: ${segment.name}` : "");
}

for (const segment of data.segments) {
  const button = timeline.appendChild(document.createElement("button"));
  button.textContent = button.title = segment.name;
  Object.assign(button.style, { left: percent(segment.start_s), width: percent(segment.end_s - segment.start_s) });
  // The keyboard has no position along the bar.
  button.onclick = (event) => event.detail || (video.currentTime = segment.start_s);
}
timeline.onpointerdown = (event) => {
  const box = timeline.getBoundingClientRect();
  video.currentTime = (duration * (event.clientX - box.left)) / box.width;
};
canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  yaw -= event.movementX / 150;
  pitch -= event.movementY / 150;
  draw();
};
video.onplay = function follow() {
  draw();
  if (!video.paused) requestAnimationFrame(follow);
};
video.onseeking = video.onpause = window.onresize = draw;
draw();

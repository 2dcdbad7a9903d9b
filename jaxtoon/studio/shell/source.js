// The body of `widgets.source`. Gradio provides `element` and `trigger`.
const find = (selector) => element.querySelector(selector);
const [chooser, camera, video, live] = ["input", ".camera", "video", "#live"].map(find);
const [toggle, recordButton] = ["camera", "record"].map((name) => find(`[data-do=${name}]`));
const [toggleLabel, recordLabel] = [toggle.textContent, recordButton.textContent];
const easel = new OffscreenCanvas(1, 1);
const brush = easel.getContext("2d", { alpha: false, willReadFrequently: true });
const FRAMES_IN_FLIGHT = 3; // one on its way there, one being worked on, one on its way back
const LIVE_SIDE = 512;
const BITS_PER_SECOND = 6e6;
let stream = null; // at full size, for photos and clips
let small = null; // a copy that costs less to show and to read
let recorder = null;

function complain(text) {
  find(".error").textContent = text;
}

async function post(address, body) {
  const response = await fetch(address, { method: "POST", body }).catch(() => {
    throw new Error("the studio has stopped, or the file cannot be read");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function send(file, name = file.name) {
  closeCamera();
  const response = await post(`/uploads?name=${encodeURIComponent(name)}`, file);
  trigger("upload", { token: await response.text() });
}

// Draws the camera's frame on the easel.
function still(side) {
  const scale = Math.min(1, side / Math.max(video.videoWidth, video.videoHeight));
  [easel.width, easel.height] = [video.videoWidth * scale, video.videoHeight * scale];
  brush.drawImage(video, 0, 0, easel.width, easel.height);
}

async function snap() {
  video.srcObject = stream;
  await video.play();
  still(Infinity);
  await send(await easel.convertToBlob({ type: "image/jpeg", quality: 0.95 }), "webcam.jpg");
}

async function openCamera() {
  const wanted = { video: { width: { ideal: 1280 }, height: { ideal: 720 } } };
  const opened = await navigator.mediaDevices.getUserMedia(wanted).catch((error) => {
    throw new Error(`the webcam cannot be used: ${error.message}`);
  });
  closeCamera();
  stream = opened;
  video.srcObject = small = opened.clone();
  await small.getVideoTracks()[0].applyConstraints({ width: LIVE_SIDE });
  await video.play();
  camera.hidden = false;
  toggle.textContent = "Close the webcam";
  if (live) showLive(small, crypto.randomUUID());
}

function closeCamera() {
  if (recorder) recorder.ondataavailable = null;
  for (const each of [stream, small]) each?.getTracks().forEach((track) => track.stop());
  video.srcObject = stream = small = recorder = null;
  camera.hidden = true;
  [toggle.textContent, recordButton.textContent] = [toggleLabel, recordLabel];
}

// Frames go as raw RGBA and come back as JPEG; `window.liveControls` goes with each.
function showLive(own, id) {
  let [inFlight, shown] = [0, -1];

  async function exchange(time) {
    still(LIVE_SIDE);
    const { width, height } = easel;
    const pixels = brush.getImageData(0, 0, width, height).data;
    const controls = JSON.stringify(window.liveControls);
    const query = new URLSearchParams({ camera: id, time, width, controls });
    const response = await post(`/live?${query}`, new Blob([pixels]));
    if (response.status === 204) return; // a later frame overtook it
    const picture = await createImageBitmap(await response.blob());
    if (time < shown) return;
    shown = time;
    [live.width, live.height] = [width, height];
    live.getContext("bitmaprenderer").transferFromImageBitmap(picture);
    live.dataset.frames = Number(live.dataset.frames ?? 0) + 1;
  }

  function onFrame(now) {
    if (video.srcObject !== own) return;
    video.requestVideoFrameCallback(onFrame);
    if (inFlight >= FRAMES_IN_FLIGHT) return;
    inFlight += 1;
    exchange(now / 1000)
      .catch((error) => (closeCamera(), complain(error.message)))
      .finally(() => (inFlight -= 1));
  }
  video.requestVideoFrameCallback(onFrame);
}

function record() {
  if (recorder) return recorder.stop();
  recorder = new MediaRecorder(stream, { videoBitsPerSecond: BITS_PER_SECOND });
  recorder.ondataavailable = ({ data }) =>
    attempt(() => send(data, data.type.includes("mp4") ? "webcam.mp4" : "webcam.webm"));
  recorder.start();
  recordButton.textContent = "Stop recording";
}

async function attempt(action) {
  complain("");
  try {
    await action();
  } catch (error) {
    complain(error.message);
  }
}

const actions = {
  choose: () => chooser.click(),
  camera: () => (stream ? closeCamera() : openCamera()),
  snap,
  record,
};
for (const button of element.querySelectorAll("[data-do]")) {
  button.onclick = () => attempt(actions[button.dataset.do]);
}
chooser.onchange = () => {
  const [file] = chooser.files;
  if (file) attempt(() => send(file)).then(() => (chooser.value = ""));
};
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  attempt(() => send(file));
});

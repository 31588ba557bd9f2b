// Where a picture can come from, besides a file.

const toBlob = (canvas, type) => new Promise((resolve) => canvas.toBlob(resolve, type, 0.92));

/** A canvas to draw on with a mouse, a pen or a finger. */
export class Pad {
  /** `onChange` gets the drawing as a file, and whether the stroke is still going on. */
  constructor(canvas, onChange) {
    this.pen = canvas.getContext("2d", { willReadFrequently: true });
    Object.assign(this.pen, { lineWidth: canvas.width / 16, lineCap: "round", strokeStyle: "#111", fillStyle: "#fff" });
    this.changes = 0;
    let last = null;

    const report = async () => {
      const [change, isLive] = [++this.changes, last !== null];
      const blob = await toBlob(canvas, "image/png");
      if (change === this.changes) onChange(blob, isLive);
    };
    const lineTo = (event) => {
      const scale = canvas.width / canvas.clientWidth;
      const point = [event.offsetX * scale, event.offsetY * scale];
      this.pen.beginPath();
      this.pen.moveTo(...(last ?? point));
      this.pen.lineTo(...point);
      this.pen.stroke();
      last = point;
      report();
    };
    canvas.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      lineTo(event);
    };
    canvas.onpointermove = (event) => last && event.isPrimary && lineTo(event);
    canvas.onlostpointercapture = (event) => {
      if (!last || !event.isPrimary) return;
      last = null;
      report();
    };
  }

  clear() {
    this.changes++;
    this.pen.fillRect(0, 0, this.pen.canvas.width, this.pen.canvas.height);
  }
}

/** The webcam. Only the style sheet mirrors its preview: frames are as the camera sees them. */
export class Camera {
  constructor(video) {
    this.video = video;
    this.stops = 0;
  }

  get isOn() {
    return this.video.srcObject !== null;
  }

  /** Whether it started. It does not if it is stopped while the browser asks for permission. */
  async start() {
    const stops = this.stops;
    const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 960, height: 720 } });
    if (stops !== this.stops) {
      for (const track of stream.getTracks()) track.stop();
      return false;
    }
    this.video.srcObject = stream;
    await this.video.play();
    return true;
  }

  stop() {
    this.stops++;
    for (const track of this.video.srcObject?.getTracks() ?? []) track.stop();
    this.video.srcObject = null;
  }

  frame() {
    const { videoWidth: width, videoHeight: height } = this.video;
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d", { willReadFrequently: true }).drawImage(this.video, 0, 0);
    return toBlob(canvas, "image/jpeg");
  }
}

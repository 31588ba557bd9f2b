// The page: one view at a time, whose picture comes from the pad, a file or the webcam.

import { AnswerCard, fromTemplate } from "./answer.js";
import { Camera, Pad } from "./sources.js";

class View {
  /** `spec` is the server's description of the view with this number. */
  constructor(spec, number) {
    this.spec = spec;
    this.number = number;
    this.root = document.createElement("div");
    this.root.className = "view";
    this.root.append(fromTemplate("view"));
    this.picture = null; // The newest one. Replies about any other are dropped.
    this.isAsking = false;
    this.heating = Promise.resolve();

    this.find(".intro").textContent = spec.intro;
    this.find(".caveat").textContent = spec.caveats.join(" ");
    this.find(".hint").textContent = spec.has_pad ? "Draw here" : "Drop or paste a photo here";
    this.cards = spec.models.map((name) => new AnswerCard(name, spec.has_heat));
    this.find(".answers").append(...this.cards.map((card) => card.root));
    this.find(".answers").classList.toggle("several", this.cards.length > 1);
    this.addSources();
    this.clear();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  addSources() {
    const [chooser, mirrored] = [this.find("[type=file]"), this.find(".mirrored input")];
    this.camera = new Camera(this.find("video"));
    this.pad = new Pad(this.find("canvas"), (blob, isLive) => this.ask({ blob, isLive, source: "pad" }));
    this.find("canvas").hidden = !this.spec.has_pad;
    this.find("canvas").addEventListener("pointerdown", () => this.setStage("pad"));
    this.find(".camera").hidden = this.spec.has_pad;
    this.find(".camera").onclick = () => (this.camera.isOn ? this.keepFrame() : this.startCamera());
    this.find(".clear").onclick = () => this.clear();
    this.find(".choose").onclick = () => chooser.click();
    chooser.onchange = () => {
      this.openFile(chooser.files[0]);
      chooser.value = ""; // So that the same file can be chosen again.
    };
    mirrored.onchange = () => this.ask({ ...this.picture, mirrored: mirrored.checked });
    for (const { name, url } of this.spec.examples) {
      const button = Object.assign(document.createElement("button"), { title: name });
      button.append(Object.assign(new Image(), { src: url, alt: name }));
      button.onclick = async () => this.openFile(await (await fetch(url)).blob(), "example");
      this.find(".examples").append(button);
    }
  }

  openFile(blob, source = "file") {
    if (!blob) return;
    this.stopSources();
    this.find(".mirrored input").checked = false;
    this.ask({ blob, source });
  }

  async startCamera() {
    this.clear();
    try {
      if (!(await this.camera.start())) return;
    } catch (error) {
      this.fail(`The webcam did not start (${error.message}). Allow this page to use it, or choose a file.`);
      return;
    }
    this.setStage("camera");
    this.find(".camera").textContent = "Keep frame";
    while (this.camera.isOn) {
      const blob = await this.camera.frame();
      if (this.camera.isOn) await this.ask({ blob, isLive: true, source: "camera" });
      await new Promise(requestAnimationFrame); // This also pauses while the tab is hidden.
    }
  }

  async keepFrame() {
    this.openFile(await this.camera.frame(), "frame");
  }

  stopSources() {
    this.camera.stop();
    this.pad.clear();
    this.find(".camera").textContent = "Use webcam";
  }

  clear() {
    this.stopSources();
    this.picture = null;
    this.setStage("empty");
    this.find(".error").hidden = true;
    for (const card of this.cards) card.clear();
  }

  fail(sentence) {
    this.clear();
    Object.assign(this.find(".error"), { textContent: sentence, hidden: false });
  }

  /** The style sheet shows what suits the source: empty, pad, camera, frame, example or file. */
  setStage(source) {
    this.find(".input").dataset.source = source;
  }

  /** Answers are asked for one at a time, so a fast pen never builds up a queue. */
  async ask(picture) {
    this.picture = picture;
    if (this.isAsking) return;
    this.isAsking = true;
    let asked;
    while (this.picture && asked !== this.picture) {
      asked = this.picture;
      const reply = await this.post("answers", asked);
      const isSameStroke = asked.source === "pad" && this.picture?.source === "pad";
      if (asked === this.picture || isSameStroke) this.show(reply, asked);
    }
    this.isAsking = false;
    if (this.spec.has_heat && asked === this.picture && !asked.isLive) {
      this.cards[0].awaitHeat();
      this.heating = this.heating.then(() => this.askForHeat(asked));
    }
  }

  /** Heat maps are slow, so they take turns too, and one that is no longer wanted is skipped. */
  async askForHeat(picture) {
    if (picture !== this.picture) return;
    const { heat } = await this.post("heat", picture);
    if (picture === this.picture) this.cards[0].showHeat(heat);
  }

  async post(wanted, { blob, mirrored }) {
    const query = new URLSearchParams({ ...(blob.name && { name: blob.name }), ...(mirrored && { mirrored }) });
    try {
      const response = await fetch(`views/${this.number}/${wanted}?${query}`, { method: "POST", body: blob });
      return await response.json();
    } catch {
      return { error: "No answer came. Give one readable file, and check that zoo-demo is still running." };
    }
  }

  show(reply, { source }) {
    if (reply.error) return this.fail(reply.error);
    this.find(".error").hidden = true;
    this.setStage(source);
    this.find(".photo").src = reply.photo;
    this.find(".region").setAttribute("viewBox", `0 0 ${reply.size.join(" ")}`);
    this.find(".region polygon").setAttribute("points", (reply.region ?? []).join(" "));
    this.cards.forEach((card, place) => card.show(reply.answers[place]));
  }
}

const views = (await (await fetch("views")).json()).map((spec, number) => new View(spec, number));
const links = views.map(({ spec }) =>
  Object.assign(document.createElement("a"), { textContent: spec.title, href: `#${spec.title.toLowerCase()}` }),
);
let current;

function showView() {
  const number = Math.max(links.findIndex((link) => link.hash === location.hash), 0);
  if (current?.camera.isOn) current.clear();
  current = views[number];
  links.forEach((link, place) => (link.ariaCurrent = place === number ? "page" : null));
  document.querySelector("main").replaceChildren(current.root);
}

if (views.length > 1) document.querySelector("nav").append(...links);
showView();
addEventListener("hashchange", showView);
addEventListener("paste", (event) => current.openFile(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  current.openFile(event.dataTransfer.files[0]);
});

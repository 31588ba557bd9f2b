// One model's answer. Names from a model or a file are only ever set as text.

export const fromTemplate = (id) => document.getElementById(id).content.cloneNode(true);

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function tag(text, kind = "") {
  return Object.assign(document.createElement("span"), { textContent: text, className: `tag ${kind}` });
}

/** What else the model found, in words. The region itself is drawn on the picture. */
function detailTags({ roi, ...others }) {
  const tags = Object.entries(others).map(([name, value]) => tag(`${name}: ${value}`));
  return roi === undefined ? tags : [...tags, roi ? tag("region outlined", "found") : tag("no region")];
}

function classRow([name, share], label) {
  const row = fromTemplate("class").firstElementChild;
  row.classList.toggle("likeliest", name === label);
  row.title = `${name}: ${percent(share)}`;
  row.style.setProperty("--share", share);
  row.querySelector(".name").textContent = name;
  row.querySelector(".share").textContent = percent(share);
  return row;
}

export class AnswerCard {
  constructor(name, hasHeat) {
    this.root = fromTemplate("answer").firstElementChild;
    this.find("h2").textContent = name;
    this.find(".heat").hidden = !hasHeat;
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  show({ label, confidence, reason, classes, details, seen }) {
    this.root.dataset.state = reason ? "unsure" : "sure";
    this.find(".label").textContent = label;
    this.find(".confidence").textContent = percent(confidence);
    const doubts = reason ? [tag(`unsure: ${reason}`, "doubt")] : [];
    this.find(".tags").replaceChildren(...doubts, ...detailTags(details));
    this.find(".classes").replaceChildren(...classes.map((pair) => classRow(pair, label)));
    this.find(".seen").hidden = !seen;
    this.setPicture(".seen", seen);
    this.showHeat(null);
  }

  clear() {
    this.root.dataset.state = "empty";
    this.find(".label").textContent = "No answer yet";
    for (const part of [".confidence", ".tags", ".classes"]) this.find(part).replaceChildren();
    this.setPicture(".seen", null);
    this.showHeat(null);
  }

  awaitHeat() {
    this.find(".heat").ariaBusy = "true";
  }

  showHeat(url) {
    this.find(".heat").ariaBusy = "false";
    this.setPicture(".heat", url);
  }

  setPicture(figure, url) {
    const image = this.find(`${figure} img`);
    image.hidden = !url;
    if (url) image.src = url;
  }
}

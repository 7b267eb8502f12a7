// Files from the user: dropped, or chosen with the keyboard.

import { ask, notices, region, request } from "./api.js";
import { counted, h } from "./dom.js";

const BATCH_FILES = 500;
const BATCH_BYTES = 200e6;

/** Makes `element` hand dropped files to `take`. A dropped folder gives those inside it. */
export function accepting(element, take) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  element.addEventListener("dragover", (event) => hasFiles(event) && element.classList.add("over"));
  element.addEventListener("dragleave", () => element.classList.remove("over"));
  element.addEventListener("drop", async (event) => {
    element.classList.remove("over");
    if (!hasFiles(event)) return;
    const items = Array.from(event.dataTransfer.items).filter((item) => item.kind === "file");
    const found = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    const files = (await Promise.all(found.map(filesIn))).flat();
    if (files.length) take(files);
  });
  return element;
}

async function filesIn(entry) {
  if (entry instanceof File) return [entry];
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) {
    const file = await new Promise((...ends) => entry.file(...ends));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const [reader, entries] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    entries.push(...some);
  }
  entries.sort((a, b) => (a.name < b.name ? -1 : 1));
  return (await Promise.all(entries.map(filesIn))).flat();
}

export function chooser(label, take, attributes = {}) {
  const input = h("input", { type: "file", ...attributes });
  input.addEventListener("change", () => {
    if (input.files.length) take(Array.from(input.files));
    input.value = "";
  });
  return h("label.button", label, input);
}

export function dropZone(title, label, take, attributes) {
  return accepting(h("div.drop", h("p", title), chooser(label, take, attributes)), take);
}

export function addView({ collection, left, refresh }) {
  const outcome = region(left, "Reading the files");
  const column = h("input", { type: "text", placeholder: "title and text" });
  const lines = h("input", { type: "checkbox" });

  async function send(files, signal) {
    const replies = [];
    for (const batch of batches(files)) {
      const form = new FormData();
      for (const file of batch) form.append("files", file);
      for (const name of column.value.split(",")) if (name.trim()) form.append("column", name.trim());
      form.append("lines", lines.checked);
      replies.push(await ask("files", form, signal));
    }
    const total = (name) => replies.reduce((sum, reply) => sum + reply.results[0][name], 0);
    const known = total("unchanged") ? ` ${counted(total("unchanged"), "document")} did not change.` : "";
    const said = `Added ${counted(total("added"), "document")}.${known}`;
    await refresh([h("p.notice", { role: "status" }, said), replies.map(notices)]);
  }

  async function clear() {
    await request("views/collection", { method: "DELETE" });
    await refresh();
  }

  const take = (files) => outcome.show((signal) => send(files, signal));
  return [
    h("h1", collection.documents ? "Add files" : "See which documents are alike"),
    dropZone("Drop files or folders here: tables, documents, feeds, archives or images.", "Choose files", take, {
      multiple: true,
    }),
    h(
      "div.controls",
      h("label.choice", h("span", "A table's columns to compare"), column),
      h("label.choice", lines, h("span", "Each line is a document")),
      collection.clearable &&
        collection.documents > 0 &&
        h("button", { type: "button", onclick: () => outcome.show(clear) }, "Forget all files"),
    ),
    outcome,
  ];
}

function* batches(files) {
  let [batch, size] = [[], 0];
  for (const file of files) {
    if (batch.length && (batch.length === BATCH_FILES || size + file.size > BATCH_BYTES)) {
      yield batch;
      [batch, size] = [[], 0];
    }
    batch.push(file);
    size += file.size;
  }
  yield batch;
}

// Attached files: showing those of a run, and reading those that a person picks.
import { download } from "./api.js";
import { el, toast } from "./dom.js";
import { count } from "./format.js";

/** A canvas needs no address, so the page's policy can go on refusing every other image.
 * @param {Attachment} file @param {string} path */
function drawImage(file, path) {
  const canvas = el("canvas", { role: "img", "aria-label": file.name, width: "1", height: "1" });
  download(path)
    .then(createImageBitmap)
    .then((image) => {
      [canvas.width, canvas.height] = [image.width, image.height];
      canvas.getContext("2d")?.drawImage(image, 0, 0);
    })
    .catch(() => canvas.replaceWith(el("p", "dim", "This image cannot be shown.")));
  return canvas;
}

/** @param {string} name @param {Blob} content */
export function saveFile(name, content) {
  const href = URL.createObjectURL(content);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {Attachment[] | undefined} files @param {string} path of their node */
export function drawFiles(files, path) {
  const figures = files?.map((file, i) => {
    const address = `${path}&file=${i}`;
    const click = () =>
      download(address).then(
        (content) => saveFile(file.name, content),
        (error) => toast(error.message, true),
      );
    const label = `${file.name} · ${count(Math.ceil(file.blob.size / 1024))} KB`;
    return el(
      "figure",
      {},
      file.media_type.startsWith("image/") && drawImage(file, address),
      el("button", { class: "quiet", title: "Download", click }, label),
    );
  });
  return figures && el("div", "row files", ...figures);
}

/** @param {File} file @returns {Promise<{name: string, data: string}>} */
function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).replace(/^.*,/, "") });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

/** As the API's `attach`. @param {HTMLInputElement} input */
export async function pickedFiles(input) {
  return input.files?.length ? Promise.all([...input.files].map(encode)) : undefined;
}

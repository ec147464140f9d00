// Adds a file chooser to each field of the step form that names files. A chosen file is sent at once, and its URI goes
// into the field.

const form = document.querySelector("form[data-upload]");
const { upload: address, limit, fields } = form.dataset;
const underWay = new Set();
let isSubmitWanted = false;

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// `fetch` reports no progress for a request's body.
function send(file, field, progress) {
  return new Promise((resolve, reject) => {
    if (file.size > Number(limit)) return reject(new Error(`The file is over the limit of ${limit / 2 ** 20} MiB.`));
    const request = new XMLHttpRequest();
    request.open("POST", `${address}?${new URLSearchParams({ name: file.name, field })}`);
    request.setRequestHeader("Muster-Csrf", form.elements.csrf.value);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.onerror = () => reject(new Error("The connection was lost. Choose the file again."));
    request.onload = () => {
      if (request.status === 201) return resolve(request.response.uri);
      reject(new Error(request.response?.detail ?? "The file was not taken. Reload the page, and choose the file again."));
    };
    request.send(file);
  });
}

function suggestNameAndType(fileName) {
  const [name, type] = ["name", "type"].map((id) => document.getElementById(id));
  name.value ||= fileName.replace(/\.[^.]*$/, "");
  if (fileName.endsWith(".py")) type.value ||= "pyspark";
}

function addChooser(control) {
  const isList = control.tagName === "TEXTAREA";
  const chooser = element("input", { type: "file", multiple: isList, id: `upload-${control.name}` });
  const progress = element("progress", { hidden: true, ariaLabel: "Upload" });
  const status = element("span", { role: "status" });
  const label = element("label", { htmlFor: chooser.id, textContent: "Or upload" });
  const row = element("div", { className: "upload" });
  row.append(label, chooser, progress, status);
  control.after(row);

  chooser.addEventListener("change", async () => {
    underWay.add(chooser);
    chooser.disabled = true;
    for (const file of chooser.files) {
      Object.assign(progress, { hidden: false, value: 0 });
      Object.assign(status, { className: "help", textContent: `Uploading ${file.name}` });
      try {
        const uri = await send(file, control.name, progress);
        const kept = isList ? control.value.split("\n").filter((line) => line.trim() && line !== uri) : [];
        control.value = [...kept, uri].join("\n");
        control.dispatchEvent(new Event("change", { bubbles: true }));
        if (!isList) suggestNameAndType(file.name);
        status.textContent = `Uploaded ${file.name}`;
      } catch (error) {
        Object.assign(status, { className: "error", textContent: `${file.name}: ${error.message}` });
        isSubmitWanted = false;
        break;
      }
    }
    Object.assign(chooser, { disabled: false, value: "" });
    progress.hidden = true;
    underWay.delete(chooser);
    if (isSubmitWanted && !underWay.size) {
      isSubmitWanted = false;
      form.requestSubmit();
    }
  });
}

fields.split(" ").forEach((name) => addChooser(document.getElementById(name)));

// A step that is submitted during an upload would run with the field's earlier file. A click comes before the browser
// checks the required fields, and Enter in a field clicks too.
form.querySelector(".submit button").addEventListener("click", (event) => {
  if (!underWay.size) return;
  event.preventDefault();
  isSubmitWanted = true;
});

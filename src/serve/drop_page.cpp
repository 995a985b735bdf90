#include "serve/drop_page.h"

namespace flatout::inline serving {

constexpr std::string_view kDropPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>flatout</title>
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
body { max-width: 34rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
#drop { display: grid; place-items: center; gap: 1rem; min-height: 12rem; padding: 1rem;
  border: 2px dashed #8892a0; border-radius: 12px; cursor: pointer; }
img { max-width: 100%; max-height: 20rem; border-radius: 6px; }
#answer { display: grid; grid-template-columns: fit-content(50%) 1fr 4rem; gap: .4rem 1rem; align-items: center; }
#token { -webkit-text-security: disc; }
progress { width: 100%; }
output { text-align: right; font-variant-numeric: tabular-nums; }
</style>
</head>
<body>
<h1>What is in this photo?</h1>
<label id="drop"><img id="photo" alt="" hidden>Drop a photo here, or choose one.
<input id="file" type="file" accept="image/*"></label>
<p id="access" hidden><label>Token <input id="token" autocomplete="off" spellcheck="false"></label></p>
<p id="status" role="status"></p>
<div id="answer"></div>
<script src="page.js"></script>
</body>
</html>
)";

constexpr std::string_view kDropScript = R"js("use strict";
const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
let latest = null;

function verdict({ unknown, labels, top }) {
  if (unknown) return "Unknown: this is like none of the training images.";
  return labels ? labels.join(", ") || "No label" : top[0].class;
}

async function ask(file) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch("predict", { method: "POST", body: file, headers });
  if (response.status === 401) byId("access").hidden = false;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer.predictions[0];
}

async function classify(file) {
  if (!file) return;
  latest = file;
  URL.revokeObjectURL(byId("photo").src);
  Object.assign(byId("photo"), { src: URL.createObjectURL(file), hidden: false });
  byId("answer").replaceChildren();
  byId("status").textContent = "Working…";
  const found = await ask(file).catch((error) => error);
  if (file !== latest) return;
  byId("status").textContent = found instanceof Error ? `Error: ${found.message}` : verdict(found);
  byId("answer").replaceChildren(...(found.top ?? []).flatMap((guess) => [
    make("bdi", { textContent: guess.class }),
    make("progress", { value: guess.probability }),
    make("output", { textContent: `${(100 * guess.probability).toFixed(1)}%` }),
  ]));
}

byId("file").addEventListener("change", (event) => classify(event.target.files[0]));
byId("token").addEventListener("change", () => classify(latest));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  classify(event.dataTransfer.files[0]);
});
)js";

}  // namespace flatout::inline serving

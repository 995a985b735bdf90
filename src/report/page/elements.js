// Makes the page's elements. The scripts of this folder are joined into one module, which main.js
// starts. Nothing in them parses text as HTML, so a name stays text whatever it holds.

// An attribute that is a function becomes the listener of that event. Absent children are left out.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Cut to fit, and isolated so that a right-to-left name does not reorder its neighbours.
function nameElement(name) {
  return html("bdi", { class: "name", title: name }, name);
}

function note(...children) {
  return html("p", { class: "note" }, ...children);
}

function card(id, title, ...children) {
  return html("section", { id, class: "card" }, html("h2", {}, title), ...children);
}

function shareBar(share) {
  const bar = html("span", { class: "bar" });
  bar.style.setProperty("--share", Math.min(share, 1));
  return bar;
}

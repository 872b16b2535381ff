"use strict";
// Without this script a figure is a plain link to its cell.
const panel = document.querySelector("dialog");
const part = (id) => document.getElementById(id);
let traced = null;

function trace(figure) {
  const cell = part(figure.hash.slice(1));
  const evidence = cell.closest(".evidence");
  const column = evidence.querySelectorAll("thead th")[cell.cellIndex].title;
  const row = cell.parentElement.cells[0].textContent;
  part("traced").textContent = figure.textContent;
  part("place").textContent = `${evidence.querySelector(".name").textContent}, row ${row}, column ${column}`;
  part("exact").textContent = cell.dataset.value;

  const copy = evidence.querySelector(".body").cloneNode(true);
  const marked = copy.querySelector(`#${cell.id}`);
  marked.classList.add("traced");
  for (const each of copy.querySelectorAll("[id]")) each.removeAttribute("id");
  part("source").replaceChildren(copy);

  traced?.classList.remove("traced");
  traced = figure;
  figure.classList.add("traced");
  panel.show();
  panel.scrollTop = 0;
  const frame = copy.querySelector(".scroll");
  frame.scrollTo(
    marked.offsetLeft + marked.offsetWidth - frame.clientWidth + 24,
    marked.offsetTop - frame.clientHeight / 2,
  );
}

document.addEventListener("click", (event) => {
  const figure = event.target.closest("a.figure");
  if (figure) {
    event.preventDefault();
    trace(figure);
  } else if (event.target.closest("dialog button, a.see")) {
    panel.close();
  }
});
document.addEventListener("keydown", (event) => event.key === "Escape" && panel.close());
panel.addEventListener("close", () => {
  if (panel.open) return;
  traced.classList.remove("traced");
  traced.focus({ preventScroll: true });
});

// Paper cannot be clicked, so the tables of the findings are printed open.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll(".finding details:not([open])")];
  for (const each of opened) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of opened) each.open = false;
});

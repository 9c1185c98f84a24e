const filters = [...document.querySelectorAll("select")];
const findings = [...document.querySelectorAll(".finding")];

function applyFilters() {
  for (const finding of findings) {
    finding.hidden = filters.some(({ name, value }) => value && finding.dataset[name] !== value);
  }
  document.getElementById("none").hidden = findings.some((finding) => !finding.hidden);
}

async function copy(button) {
  const text = button.closest(".finding").querySelector(`pre.${button.dataset.copy}`);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.dataset.said = "Copied";
  } catch {
    // A page that CI serves over plain HTTP has no clipboard.
    text.parentElement.open = true;
    getSelection().selectAllChildren(text);
    button.dataset.said = "Selected: press Ctrl+C";
  }
  setTimeout(() => delete button.dataset.said, 2000);
}

function openLinkedFinding() {
  const linked = findings.find((finding) => `#${encodeURIComponent(finding.id)}` === location.hash);
  if (linked) linked.open = true;
}

for (const filter of filters) filter.addEventListener("change", applyFilters);
for (const button of document.querySelectorAll("[data-copy]")) button.addEventListener("click", () => copy(button));
addEventListener("hashchange", openLinkedFinding);
// A browser restores the filters on a reload.
addEventListener("pageshow", applyFilters);
openLinkedFinding();

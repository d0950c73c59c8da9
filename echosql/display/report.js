// The table of classes. Cells are set as text, never as HTML.
const SHOWN = 50;
const rows = JSON.parse(document.getElementById("rows").textContent);
const [search, count, body] = ["input", "output", "tbody"].map((tag) => document.querySelector(tag));
const headings = document.querySelectorAll("th");

function draw() {
  const wanted = search.value.trim().normalize().toLowerCase();
  const matches = (cell) => typeof cell === "string" && cell.toLowerCase().includes(wanted);
  const found = rows.filter((row) => row.some(matches));
  count.textContent = `${Math.min(SHOWN, found.length)} of ${found.length.toLocaleString("en")}`;
  body.replaceChildren();
  for (const row of found.slice(0, SHOWN)) {
    const line = body.insertRow();
    for (const value of row) {
      const cell = line.insertCell();
      cell.className = typeof value;
      cell.textContent = value.toLocaleString("en");
    }
  }
}

headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const falling = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".number");
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = falling ? "descending" : "ascending";
  rows.sort((a, b) => ((a[column] > b[column]) - (a[column] < b[column])) * (falling ? -1 : 1));
  draw();
}));
search.addEventListener("input", draw);
draw();

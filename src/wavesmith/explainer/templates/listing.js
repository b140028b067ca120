// Lists of lines that make elements only for what is in view, so that their length costs nothing.

const ROW_HEIGHT = 17;
const LONGEST_LINE = 1000;

// Strings among the children become text nodes, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const SYNTAX = {
  source: /(?<comment>\/\/.*|#\s.*|""".*)|(?<keyword>\b(?:def|for|in|if|else|while|do|return|kernel|__kernel|__global__|void|const|static|switch|case|break|continue)\b)|(?<number>\b\d[\w.]*)|\w+/g,
  ir: /(?<comment>;.*|, ![\w.]+ !.*)|(?<scalar>[%$]s\d+\b)|(?<vector>%[\w.]+)|(?<keyword>(?<== |^\s+)[a-z][\w.]*)|(?<number>\b\d[\w.]*)|\w+/g,
  assembly: /(?<keyword>^\w+|(?<=:: |^  )\w+)|(?<vector>\b[vaT](?:\d+|\[\d+:\d+\]))|(?<scalar>\b(?:s\d+|s\[\d+:\d+\]|vcc\w*|exec\w*|m0))|(?<number>\b\d[\w.]*)|\w+/g,
};

// `column` counts from 1, and underlines the word that starts there.
function colouredText(line, syntax, colour, column = 0) {
  const text = line.slice(0, LONGEST_LINE), span = element("span", "text");
  let done = 0;
  for (const match of text.matchAll(syntax)) {
    const kind = Object.keys(match.groups).find(name => match.groups[name]) ?? "";
    const className = match.index === column - 1 ? `${kind} pointed` : kind;
    if (!className) continue;
    span.append(text.slice(done, match.index), element("span", className, match[0]));
    done = match.index + match[0].length;
  }
  span.append(text.slice(done));
  if (colour) span.style.setProperty("--line", colour);
  return span;
}

class Listing {
  constructor(id, onClick, onScroll = () => {}) {
    this.box = document.getElementById(id);
    this.spacer = element("div", "");
    this.rows = element("div", "rows");
    this.box.append(this.spacer, this.rows);
    this.count = 0;
    this.box.addEventListener("scroll", () => { this.draw(); onScroll(); });
    this.rows.addEventListener("click", event => {
      const row = event.target.closest(".row");
      if (row && getSelection().isCollapsed) onClick(Number(row.dataset.index), event);
    });
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  show(count, makeRow) {
    Object.assign(this, { count, makeRow });
    this.spacer.style.height = `${count * ROW_HEIGHT}px`;
    this.rows.replaceChildren();
    this.draw();
  }

  get first() { return Math.min(Math.floor(this.box.scrollTop / ROW_HEIGHT), this.count); }
  get end() { return Math.min(this.first + Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 1, this.count); }

  draw() {
    const rows = [];
    for (let index = this.first, end = this.end; index < end; index++) {
      rows.push(this.makeRow(index));
      rows.at(-1).dataset.index = index;
    }
    this.rows.style.top = `${this.first * ROW_HEIGHT}px`;
    this.rows.replaceChildren(...rows);
  }

  // Scroll to the first of these rows, unless one is in view.
  reveal(indices) {
    const first = this.first, end = this.end;
    if (indices.length && !indices.some(index => first < index && index < end - 2)) {
      this.box.scrollTop = (indices[0] - Math.floor((end - first) / 3)) * ROW_HEIGHT;
    }
    this.draw();
  }
}

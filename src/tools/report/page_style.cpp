#include "tools/report/page.h"

namespace skerry {

const char* page_style() {
  return R"(
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1b2330; --faint: #5d6878; --line: #e1e5eb;
  --wire: #97a1b0; --accent: #1c66c2; --heat: #f7964a; --chosen: #fff1d6; --bad: #b9271c;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #11151b; --card: #1a2029; --ink: #e9edf3; --faint: #9ba7b7; --line: #2b3442;
    --wire: #647185; --accent: #7db5fa; --heat: #b4500f; --chosen: #3d3019; --bad: #ff948a;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1240px; margin: 0 auto; padding: 32px clamp(12px, 3vw, 32px) 64px;
  background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
}
a { color: var(--accent); text-decoration: none; }
a:hover { text-decoration: underline; }
header, nav { display: flex; flex-wrap: wrap; gap: 4px 20px; align-items: baseline; }
header { justify-content: space-between; align-items: end; margin-bottom: 20px; }
header p { margin: 0; color: var(--faint); }
h1 { margin: 0; font-size: clamp(22px, 4vw, 30px); line-height: 1.25; overflow-wrap: anywhere; }
h2 { margin: 40px 0 8px; font-size: 19px; scroll-margin-top: 16px; }
.note { margin: 0 0 12px; color: var(--faint); font-size: 14px; overflow-wrap: anywhere; }
.note.warning, .note.error, tr.warning, tr.error { color: var(--bad); }
.card, .figures div { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.card { margin-bottom: 12px; overflow-x: auto; }
.verdict { margin-top: 0; padding: 12px 16px; overflow-wrap: anywhere; color: var(--faint); }
.verdict span { display: block; color: var(--ink); font-size: 17px; font-weight: 650; }
.verdict.poor span { color: var(--bad); }
.beside { display: grid; gap: 0 12px; align-items: start; }
.beside { grid-template-columns: repeat(auto-fill, minmax(min(100%, 520px), 1fr)); }

.figures { display: grid; gap: 12px; margin: 0 0 12px; }
.figures { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); }
.figures div { padding: 12px 16px; }
.figures dt, .figures dd { margin: 0; color: var(--faint); font-size: 13px; }
.figures dd { overflow-wrap: anywhere; }
.figures dt + dd { color: var(--ink); font-size: 25px; font-weight: 650; line-height: 1.3; }
.figures div:first-child dt + dd { color: var(--accent); }

table { width: 100%; border-collapse: collapse; font-size: 13.5px; }
th, td { padding: 6px 8px; text-align: left; white-space: nowrap; }
th { color: var(--faint); font-weight: 600; background: var(--card); border-radius: 10px; }
tr :is(th, td):first-child { padding-left: 16px; }
tr :is(th, td):last-child { padding-right: 16px; }
thead + tbody tr, tr + tr { border-top: 1px solid var(--line); }
tr { scroll-margin-top: 40vh; }
tr:target { background: var(--chosen); }
tr.strong { font-weight: 650; }
tr.faint { color: var(--faint); }
.right { text-align: right; font-variant-numeric: tabular-nums; }
td.words { white-space: normal; overflow-wrap: break-word; }
td.long { min-width: 24ch; overflow-wrap: anywhere; }
.facts td { white-space: normal; vertical-align: top; }
.facts td:first-child { width: 8.5em; color: var(--faint); white-space: nowrap; }
td.plot { width: 9%; min-width: 64px; }
.beside td.plot { width: 22%; }
.bar { display: block; height: 9px; border-radius: 2px; background: var(--heat); }
@media (min-width: 1240px) {
  .card:has(thead) { overflow: visible; }
  th { position: sticky; top: 0; }
}
@media (max-width: 560px) {
  table { font-size: 12px; }
  table:not(.facts, .folds) { font-size: 11px; }
  th, td { padding: 6px 3px; }
  th { white-space: normal; vertical-align: bottom; }
  td.long { min-width: 8ch; }
  .figures dt + dd { font-size: 22px; }
  tr :is(th, td):first-child { padding-left: 10px; }
  tr :is(th, td):is(:last-child, :has(+ .plot:last-child)) { padding-right: 10px; }
  .plot { display: none; }
  .facts td:first-child { width: 6em; }
  /* A wide row folds into three lines: its name, its words and its numbers. */
  .folds, .folds :is(thead, tbody) { display: block; }
  .card:has(.folds) { overflow: visible; }
  .folds thead { position: sticky; top: 0; background: var(--card); border-radius: 10px; }
  .folds tr { display: flex; flex-wrap: wrap; gap: 0 6px; padding: 6px 10px; }
  .folds tr::before { content: ''; order: 1; flex-basis: 100%; }
  .folds.folds tr :is(th, td):nth-child(n) { min-width: 0; padding: 0; }
  .folds tr :is(th, td):not(.right) { margin-right: 6px; white-space: normal; }
  .folds tr :is(th, td):first-child { flex-basis: 100%; }
  .folds td + td:not(.right) { color: var(--faint); }
  .folds .right { order: 2; flex: 1 0 52px; font-size: 11px; white-space: normal; }
  .folds .right:first-child { order: 0; text-align: left; font-weight: 650; }
}

.chart { margin: 0 0 12px; padding: 12px 16px 8px; overflow: hidden; font-size: 12px; }
.chart figcaption { display: flex; flex-wrap: wrap; gap: 0 12px; align-items: baseline; }
.chart figcaption b { margin-right: auto; font-size: 14px; }
.chart :is(span, p) { color: var(--faint); white-space: nowrap; }
.chart figcaption i { display: inline-block; width: 9px; height: 9px; margin-right: 4px; }
.chart .ends { display: flex; justify-content: space-between; margin: 4px 0 0 48px; }
.columns { position: relative; display: flex; height: 170px; margin: 16px 0 0 48px; }
.columns p { position: absolute; width: 100%; margin: 0; border-top: 1px solid var(--line); }
.columns span { position: absolute; right: calc(100% + 6px); top: -10px; }
.columns a { position: relative; flex: 1; }
.columns a:not([class]):is(:hover, :focus) { background: var(--chosen); }
.columns i { position: absolute; left: 12%; width: 76%; min-width: 1px; min-height: 1px; }
.columns i.hot { min-height: 3px; }
.lines svg { position: absolute; width: 100%; height: 100%; overflow: visible; pointer-events: none; }
.lines polyline { fill: none; stroke: var(--accent); stroke-width: 2; vector-effect: non-scaling-stroke; }
.lines polyline.hot { stroke: var(--heat); }
.columns.lines i { left: 50%; width: 6px; min-height: 6px; margin: -3px; border-radius: 3px; }
.blocks { height: 320px; }
.blocks a { position: absolute; min-height: 2px; border: 1px solid var(--card); opacity: .62; }
.blocks a:is(:hover, :focus) { opacity: 1; }
.blocks a.hot { border: 0; opacity: 1; }
.beside:has(.scatter) { grid-template-columns: repeat(auto-fit, minmax(min(100%, 360px), 1fr)); }
.chart:has(.scatter) figcaption b { flex-basis: 100%; }
.scatter { height: 230px; margin: 22px 16px 22px 48px; }
.scatter :is(a, b, div) { position: absolute; }
.scatter div { height: 100%; border-left: 1px solid var(--line); }
.scatter div span { top: calc(100% + 5px); right: auto; translate: -50%; }
.scatter a { width: 12px; height: 12px; margin: -6px; border: 1px solid var(--card); }
.scatter a:is(:hover, :focus) { outline: 2px solid var(--ink); z-index: 1; }
.scatter b { translate: -50% 50%; font-weight: 500; white-space: nowrap; pointer-events: none; }
.chart:has(.scatter) .main { border-radius: 50%; }
.chart:has(.scatter) .second { rotate: 45deg; }
.chart:has(.scatter) .third { border-radius: 50% 50% 0 0; }
.chart:has(.scatter) .fourth { border-radius: 50% 0; }
.chart:has(.scatter) .fifth { border-radius: 50% 50% 50% 0; }
.chart:has(.scatter) .sixth { border-radius: 0 0 50% 50%; }
.chart:has(.scatter) .muted { border-radius: 25%; }
.chart:has(.scatter) .pale { border-radius: 0 50%; }
.main { background: var(--accent); }
.hot, .pale { background: var(--heat); }
.pale { opacity: .6; }
.second { background: #2fa584; }
.third { background: #9467d0; }
.fourth { background: #d45d9b; }
.fifth { background: #1fa9c4; }
.sixth { background: #a8842a; }
.muted { background: var(--wire); }

.diagram { padding: 16px; }
.strips { column-gap: 24px; column-rule: 1px dashed var(--line); }
.strips svg { display: block; width: 100%; margin: 0 auto; break-inside: avoid; }
.strips path { fill: none; stroke: var(--wire); stroke-width: 1.2; }
.strips polygon { fill: var(--wire); }
.strips rect { fill: var(--heat); stroke: var(--wire); stroke-width: .8; }
.strips circle { fill: var(--card); }
.strips text { fill: var(--ink); font-size: 9.5px; text-anchor: middle; }
.strips text.label { font-size: 11px; font-weight: 500; }
.strips a:is(:hover, :focus) { text-decoration: none; }
.strips a:is(:hover, :focus) rect { stroke: var(--accent); stroke-width: 2; }
.legend { display: flex; gap: 8px; align-items: center; margin: 0 0 12px; }
.legend { color: var(--faint); font-size: 13px; white-space: nowrap; }
.legend span { width: 120px; height: 10px; border: 1px solid var(--wire); border-radius: 3px; }
.legend span { background: linear-gradient(to right, var(--card), var(--heat)); }
.legend.key { margin-bottom: 6px; white-space: normal; }
.legend i { flex: none; width: 12px; height: 12px; border-radius: 3px; }
summary { margin-bottom: 8px; color: var(--accent); cursor: pointer; }
@media print { * { print-color-adjust: exact; } nav { display: none; } }
)";
}

}  // namespace skerry

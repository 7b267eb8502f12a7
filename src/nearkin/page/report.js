// Draws the view that a report holds.

import { fill, h, masthead } from "./dom.js";
import { drawClassify } from "./draw/classify.js";
import { drawCompare } from "./draw/compare.js";
import { drawDuplicates } from "./draw/duplicates.js";
import { drawLinks } from "./draw/links.js";
import { drawStories } from "./draw/stories.js";

const REPORTS = {
  compare: ["Comparison", drawCompare],
  pairs: ["Alike pairs", drawLinks],
  match: ["Matches", drawLinks],
  duplicates: ["Duplicates", drawDuplicates],
  stories: ["Stories", drawStories],
  classify: ["Labels", drawClassify],
};

const report = JSON.parse(document.getElementById("view").textContent);
const [reportTitle, drawReport] = REPORTS[report.kind];
document.title = `${reportTitle} · nearkin`;
document.body.prepend(masthead(h("span.served", "Report")));
fill(document.querySelector("main"), h("h1", reportTitle), drawReport(report));

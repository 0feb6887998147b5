// The script of a lesson's page and of the playground. ../runtime.py says how the pieces fit.

import { defineCells } from "./cell.js";
import { startLesson } from "./lesson.js";
import { startPlayground } from "./playground.js";

defineCells();
document.querySelectorAll("mg-lesson").forEach(startLesson);
document.querySelectorAll("mg-playground").forEach(startPlayground);

// The shared link's page. It enrols a judge, or leads back to one who has used this browser.

import { createElement, fetchJson, formatCount, formatError, getElement, setText, showNotice } from "./common.js";
import { readJudges, readText, rememberJudge } from "./storage.js";

const sharedPath = location.pathname;
const judges = Object.entries(readJudges(sharedPath));
const normalizeName = (name) => name.normalize().trim().replace(/\s+/g, " ").toLowerCase();

async function joinStudy(name) {
  const knownJudge = judges.find(([, knownName]) => normalizeName(knownName) === normalizeName(name));
  if (knownJudge) return location.replace(knownJudge[0]);
  const { link, judge } = await fetchJson("enrol", { name });
  rememberJudge(sharedPath, link, judge);
  location.replace(link);
}

async function showStudy() {
  const { question, quota, finished } = await fetchJson("study");
  setText("question", question);
  setText("quota", quota ? `You are asked for ${formatCount(quota, "vote")}.` : "Vote on as many pairs as you like.");
  if (finished) showNotice("This study has all the votes that it needs for now.");
}

getElement("join").addEventListener("submit", async (event) => {
  event.preventDefault();
  getElement("start").disabled = true;
  try {
    await joinStudy(getElement("name").value);
  } catch (error) {
    showNotice(formatError(error));
    getElement("start").disabled = false;
  }
});

// On a computer that several judges have used, each must say who they are.
const latestLink = readText(sharedPath);
if (latestLink && judges.length <= 1 && location.hash !== "#new") {
  location.replace(latestLink);
} else {
  const createEntry = ([href, name]) =>
    createElement("li", {}, createElement("a", { href }, "Continue as ", createElement("bdi", {}, name)));
  getElement("known-judges").replaceChildren(...judges.map(createEntry));
  getElement("returning").hidden = judges.length === 0;
  showStudy().catch((error) => showNotice(formatError(error)));
}

// Puts the page together, for a live plant, a real building or a replay.

import { el } from "./dom.js";
import { LiveFeed } from "./feeds/live.js";
import { ReplayFeed } from "./feeds/replay.js";
import { get } from "./feeds/requests.js";
import { buildingOf, Names, OF_THE_WATCH, onFloor } from "./names.js";
import { mountOverview } from "./overview/index.js";
import { alarmList } from "./panels/alarms.js";
import { drills } from "./panels/drills.js";
import { inspector } from "./panels/inspector.js";
import { logList } from "./panels/log.js";
import { overrideList } from "./panels/overrides.js";
import { shelfList } from "./panels/shelves.js";
import { verdict } from "./panels/verdict.js";
import { findingList } from "./shadow/findings.js";
import { forecastPanel } from "./shadow/forecast.js";
import { lensOf, lensPicker } from "./shadow/lens.js";
import { reportList } from "./shadow/reports.js";
import { Address } from "./shell/address.js";
import { banner } from "./shell/banner.js";
import { liveClock } from "./shell/clock.js";
import { header } from "./shell/header.js";
import { helpDialog } from "./shell/help.js";
import { preferred, startingTheme } from "./shell/preferences.js";
import { search } from "./shell/search.js";
import { sidePanel } from "./shell/side.js";
import { signing } from "./shell/signing.js";
import { timeline } from "./shell/timeline.js";
import { toasts } from "./shell/toasts.js";
import { Walkthrough } from "./shell/walkthrough.js";
import { countTimeFrom, Units } from "./units.js";

/** @import { App, Site } from "./types.js" */

const RETRY_MS = 2000;

/** @param {Site} site @param {App["drawings"]} drawings
 * @param {import("./feeds/replay.js").Index | null} index
 * @param {import("./types.js").Session} session */
function assemble(site, drawings, index, session) {
  document.title = `${index ? `${index.scenario} on ` : ""}${site.name} · ridethrough`;
  const [names, address, messages] = [new Names(site), new Address(site.buildings), toasts()];
  const replay = index && new ReplayFeed(index, names);
  replay?.seek(Number(address.view.t));
  const mode = replay ? "replay" : (site.mode ?? "plant");
  const viewing = session.read_only;
  const [simulated, shadowed] = [mode === "plant" && !viewing, mode === "shadow"];
  countTimeFrom(site.time_zero ?? null);
  /** @type {App} */
  const app = {
    ...{ site, drawings, names, address, replay, simulated, act: messages.act, held: new Set() },
    viewing,
    sign: signing(session),
    feed: replay ?? new LiveFeed(site, () => lensOf(shadowed ? address.view.show : "")),
    units: new Units(
      (preferred("units") ?? document.documentElement.dataset.units) === "us" ? "us" : "si",
    ),
    inspect(name, point) {
      const equipment = name && names.equipment(name);
      const building =
        (site.buildings.length > 1 && buildingOf(equipment ?? "")) || address.view.building;
      address.set({
        inspect: equipment ? [equipment, point].filter(Boolean).join(".") : "",
        building,
      });
      // After a search the focus is nowhere, and a keyboard would have to start from the top.
      if (equipment) side.show("Inspector", document.activeElement === document.body);
    },
    follow(name, point) {
      if (Object.hasOwn(OF_THE_WATCH, name)) return side.show(shadowed ? "Findings" : "Log");
      if (site.buildings.includes(name)) return address.set({ building: name, page: "" });
      app.inspect(name, point);
      const walking = address.view.page === "walk";
      if (walking || (onFloor(name) && walkthrough.possible)) walkthrough.goTo(name);
    },
  };

  const walkthrough = new Walkthrough(app);
  const drilling = simulated ? drills(app, () => side.show("Log")) : null;
  const side = sidePanel(
    [
      ...(shadowed ? [forecastPanel(app)] : []),
      alarmList(app, () => side.show("Shelves", true)),
      ...(mode === "plant" ? [overrideList(app)] : []),
    ],
    {
      ...(shadowed && { Findings: findingList(app), Events: reportList() }),
      ...(replay && { Verdict: verdict(app, replay) }),
      ...(drilling && { Drills: drilling.element }),
      Log: logList(app),
      ...(!replay && { Shelves: shelfList(app) }),
      Inspector: inspector(app, (equipment) => walkthrough.goTo(equipment)),
    },
  );
  const [finder, help, main] = [search(app), helpDialog(), el("main")];
  const time = replay ? timeline(app, replay) : liveClock(app);
  const top = header(app, {
    search: finder.element,
    controls: [shadowed && lensPicker(app), !replay && time.element, drilling?.outage],
    togglePanel: side.toggle,
    help: () => help.showModal(),
    restyle() {
      app.feed.repeat();
      walkthrough.refresh();
    },
  });
  document.getElementById("starting")?.remove();
  document.body.prepend(
    side.skip,
    top,
    banner(app),
    main,
    side.element,
    replay ? time.element : "",
    messages.element,
    help,
  );

  let [showing, unmount] = ["", () => {}];
  function showPage() {
    const wanted = address.view.page === "walk" ? "walk" : `overview ${address.building}`;
    if (wanted === showing) return;
    if (wanted !== "walk" && !app.drawings) return void fetchDrawings();
    showing = wanted;
    unmount();
    unmount = wanted === "walk" ? walkthrough.mount(main) : mountOverview(main, app);
  }
  /** A page that opens on the walkthrough has no need of them until it shows the overview. */
  async function fetchDrawings() {
    await app.act(get("console/drawings").then((found) => Object.assign(app, { drawings: found })));
    if (app.drawings) showPage();
    else address.set({ page: "walk" });
  }
  address.listen((wentBack) => {
    if (wentBack) {
      replay?.seek(Number(address.view.t));
      walkthrough.followAddress();
    }
    showPage();
  });
  showPage();
  if (address.view.inspect) side.show("Inspector");

  listenForKeys({
    "/": () => finder.input.focus(),
    "?": () => help.showModal(),
    p: time.toggle,
    v: () => address.set({ page: address.view.page ? "" : "walk" }),
  });
}

/** @param {Record<string, () => void>} actions */
function listenForKeys(actions) {
  addEventListener("keydown", (event) => {
    const action = actions[event.key?.toLowerCase()];
    const typing = document.activeElement?.matches("input:not([type=range]), select, dialog *");
    const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    if (!action || typing || taken || event.repeat) return;
    event.preventDefault();
    action();
  });
}

async function start() {
  const isReplay = document.documentElement.dataset.feed === "replay";
  const loaded = await Promise.all([
    get("api/site"),
    location.pathname.endsWith("/walk") ? null : get("console/drawings"),
    isReplay ? get("console/replay") : null,
    isReplay ? { name: "", read_only: true, longest: {} } : get("api/session"),
  ]).catch((error) => {
    document.getElementById("starting")?.replaceChildren(`${error.message} Trying again…`);
    setTimeout(start, RETRY_MS);
  });
  if (loaded) assemble(...loaded);
}

document.documentElement.dataset.theme = startingTheme();
await start();

// The site's equipment by name, and the words that a person would use for it.
//
// A name says nothing of its kind, since a site may call a chiller anything. So a page's one site
// is indexed here when its `Names` is made, and the functions below look names up.

/** @import { Row, Site } from "./types.js" */

/** What has alarms at a real building, but is no equipment. @type {Record<string, string>} */
export const OF_THE_WATCH = {
  "site.dsx": "DSX Exchange",
  "site.field": "Devices",
  "site.findings": "Findings",
  "site.forecast": "Forecast",
  "site.recorder": "Recorder",
};

/** Several of these are best called so many buildings. */
const OF_A_BUILDING = ["power", "it"];

/** Its keys are names and labels in the first building. */
const known = {
  buildings: /** @type {string[]} */ ([]),
  nouns: /** @type {Record<string, string>} */ ({}),
  units: /** @type {Map<string, {kind: string, index: number}>} */ (new Map()),
  labels: /** @type {Set<string>} */ (new Set()),
  rows: /** @type {Map<string, Row>} */ (new Map()),
};

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} kind */
export const noun = (kind) => known.nouns[kind] ?? kind.replaceAll("_", " ");

/** "CDU temperature" of "cdu_temperature". @param {string} name */
export const spelt = (name) =>
  name.replaceAll(/[_-]/g, " ").replace(/\b(cdu|crah|ups|gpu)\b/g, (word) => word.toUpperCase());

/** "1 rack", "7 racks". @param {number} number @param {string} word */
export const count = (number, word) =>
  `${number.toLocaleString("en-US")} ${number === 1 ? word : plural(word)}`;

/** @param {string} word */
const plural = (word) => `${word.replace(/ch$/, "che").replace(/ty$/, "tie")}s`;

/** "A073" of "A073.rack.power". @param {string} name */
export const labelOf = (name) => name.split(".", 1)[0];

/** The letter; or "" for what belongs to the whole site, and on a site without letters.
 * @param {string} name */
export function buildingOf(name) {
  const { buildings, labels } = known;
  const lettered = buildings.includes(name[0]) && labels.has(buildings[0] + labelOf(name).slice(1));
  return lettered ? name[0] : "";
}

/** The same equipment in another building. @param {string} name @param {string} building */
export const moved = (name, building) => (buildingOf(name) ? building + name.slice(1) : name);

/** @param {string} name */
const unitOf = (name) => known.units.get(moved(name, known.buildings[0]));

/** "CH-1" of "CH-1.power", and "A073.rack" of "A073.rack.power" or of itself. @param {string} name */
export function equipmentOf(name) {
  if (unitOf(name)) return name;
  const owner = name.replace(/\.[^.]*$/, "");
  return unitOf(owner) ? owner : name.split(".", 2).join(".");
}

/** "power" of "CH-1.power", and "" of equipment. @param {string} name */
export const pointOf = (name) => name.slice(equipmentOf(name).length + 1);

/** "chiller" of "A.chiller03", "CH-1" or a point of either. @param {string} name */
export const kindOf = (name) =>
  unitOf(equipmentOf(name))?.kind ?? (name.split(".")[1] ?? "").replace(/\d+$/, "");

/** The row that it stands in, as the first building has it. @param {string} name */
export const rowOf = (name) => known.rows.get(moved(labelOf(name), known.buildings[0]));

/** Whether it stands on the floor of a hall: a rack, or something of a row. @param {string} name */
export const onFloor = (name) => rowOf(name) !== undefined;

export class Names {
  /** @param {Site} site */
  constructor(site) {
    this.site = site;
    const units = Object.entries(site.equipment).flatMap(([kind, all]) =>
      all.map((name, index) => /** @type {const} */ ([name, { kind, index }])),
    );
    const rows = site.halls
      .flatMap((hall) => hall.rows)
      .flatMap((row) => [row.label, ...row.racks].map((at) => /** @type {const} */ ([at, row])));
    Object.assign(known, {
      ...{ buildings: site.buildings, nouns: site.nouns },
      ...{ units: new Map(units), rows: new Map(rows) },
      labels: new Set(units.map(([name]) => labelOf(name))),
    });
  }

  /** One kind's names in a building. @param {string} kind @param {string} building */
  of(kind, building) {
    return (this.site.equipment[kind] ?? []).map((name) => moved(name, building));
  }

  /** The one of its kind that a building has, such as its "it". @param {string} kind @param {string} building */
  the(kind, building) {
    return this.of(kind, building)[0];
  }

  /** A few globs that cover these points, however many they are. @param {Iterable<string>} points */
  globs(points) {
    const each = [...points].map(
      (name) => `${buildingOf(name)}*.${kindOf(name)}*.${pointOf(name).replace(/\d+$/, "*")}`,
    );
    return [...new Set(each)];
  }

  /** Its place among its kind in its building, or -1 if the site has no such equipment.
   * @param {string} equipment */
  indexOf(equipment) {
    return unitOf(equipment)?.index ?? -1;
  }

  /** The equipment that a rack's label, a row's label, a point or its own name stands for.
   * @param {string} name */
  equipment(name) {
    return [equipmentOf(name), `${name}.rack`, `${name}.aisle`].find(unitOf) ?? null;
  }

  /** @param {string} name a point's */
  describe(name) {
    return this.site.points[`${kindOf(name)}.${pointOf(name)}`];
  }

  /** The names of a kind's own points, without its alarms. @param {string} kind */
  pointsOf(kind) {
    return Object.keys(this.site.points)
      .filter((key) => key.startsWith(`${kind}.`) && !key.includes(".alarm_"))
      .map((key) => key.slice(kind.length + 1));
  }

  /** "Rack A073", "Chiller 03", "CDU 01, A07", "Chiller CH-1", or what the site's `names` calls it.
   * Any other text stays as it is. @param {string} name */
  title(name) {
    if (name && this.site.buildings.includes(name)) return `Building ${name}`;
    if (Object.hasOwn(OF_THE_WATCH, name)) return OF_THE_WATCH[name];
    const [equipment, point] = [equipmentOf(name), pointOf(name)];
    if (!unitOf(equipment)) return name;
    const title = this.site.names[equipment] ?? this.#usualTitle(equipment);
    return point ? `${title}, ${spelt(point)}` : title;
  }

  /** @param {string} equipment */
  #usualTitle(equipment) {
    const [kind, parts] = [kindOf(equipment), equipment.split(".")];
    const last = parts.pop() ?? "";
    const place = parts.join(".");
    const isPlain = place === "site" || `${this.site.buildings}` === place;
    const usual = last.match(new RegExp(`^${kind}(\\d*|_[a-z])$`));
    const own = usual ? usual[1].replace("_", "").toUpperCase() : last;
    const said = own.toLowerCase().startsWith(noun(kind).toLowerCase());
    const words = said ? own : `${capital(noun(kind))} ${own}`.trim();
    return isPlain ? words : `${words}${own && place ? "," : ""} ${place}`.trim();
  }

  /** For several of a kind, of which this is the first. @param {string} name @param {number} units */
  titleOfMany(name, units) {
    if (units <= 1) return this.title(name);
    if (OF_A_BUILDING.includes(kindOf(name)) && this.indexOf(name) >= 0)
      return count(units, "building");
    const alike = this.indexOf(name) >= 0;
    return alike ? count(units, noun(kindOf(name))) : `${this.title(name)} and ${units - 1} more`;
  }

  /** The same, and on a campus where they are: "24 chillers in B".
   * @param {string} name @param {number} units
   * @param {string[]} buildings of each of them, with "" for any that is not known */
  titleAndPlace(name, units, buildings) {
    const title = this.titleOfMany(name, units);
    const isPlaced = units <= 1 || this.site.buildings.length === 1 || this.indexOf(name) < 0;
    if (isPlaced || !buildingOf(name) || OF_A_BUILDING.includes(kindOf(name))) return title;
    const letters = [...new Set(buildings)].sort();
    if (letters.includes("")) return `${title}, the first in ${buildingOf(name)}`;
    return `${title} in ${letters.length > 3 ? count(letters.length, "building") : letters.join(", ")}`;
  }
}

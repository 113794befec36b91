// The shapes that the parts of the page pass to each other. Values are in the units of points.csv.

/**
 * @typedef {object} Alarm
 * @property {string} point such as "A073.rack.alarm_leak"
 * @property {string} equipment such as "A073.rack"
 * @property {"warning" | "critical"} severity
 * @property {string} message
 * @property {number} since simulated seconds
 * @property {boolean} active false once its cause has gone, until it is acknowledged
 * @property {boolean} acknowledged
 * @property {string} [acknowledged_by]
 * @property {string} [note]
 */

/**
 * Shelved alarms, equipment under maintenance, or a dismissed finding.
 * @typedef {object} Shelf
 * @property {number} id
 * @property {"shelved" | "maintenance" | "dismissed"} kind
 * @property {string[]} targets
 * @property {number} until
 * @property {string} name
 * @property {string} note
 * @property {{equipment: string, message: string}[]} suppressing what stands, and is not shown
 */

/** `name` is a trusted proxy's, or empty. `longest` is in seconds.
 * @typedef {{name: string, read_only: boolean, longest: Record<string, number>}} Session */

/**
 * @typedef {object} Signing
 * @property {string} verb
 * @property {string} what
 * @property {string} [effect]
 * @property {Shelf["kind"]} [shelf] then it also asks for how long, and needs a reason
 * @property {(signed: Record<string, string>) => Promise<unknown>} send
 */

/**
 * @typedef {object} Frame
 * @property {number} time simulated seconds
 * @property {boolean} stale the values are the last that were known, and may no longer be true
 * @property {(name: string) => number} get NaN if bad, unknown or not recorded
 * @property {Alarm[]} alarms
 * @property {Shelf[]} [shelves] not of a replay
 * @property {Shadow} [shadow] only of a real building
 */

/** @typedef {"measured" | "modelled" | "difference"} Lens */

/**
 * Under the lens "modelled" a frame's `get` gives the model's values. Otherwise it gives the
 * measurement of a mapped point, and the estimate of any other.
 * @typedef {object} Shadow
 * @property {Lens} lens
 * @property {(name: string) => number} value as `get` gives it under the lens "measured"
 * @property {(name: string) => number} measured NaN unless it is mapped
 * @property {(name: string) => number} modelled by the model that is not pulled toward the sensors
 * @property {(name: string) => boolean} isMapped
 * @property {(name: string) => boolean} isEstimate `get` gives a number that was not measured
 * @property {Finding[]} findings
 * @property {Forecast | null} forecast
 * @property {string} blind since when nothing has been read, or empty
 */

/** @typedef {{equipment: string, kind: string, since: number, message: string,
 *   point?: string | null}} Finding */

/** Seconds from now; null is beyond the horizon.
 * @typedef {{low: number | null, mid: number | null, high: number | null}} Band */

/**
 * What is happening now. It has no times while the forecast is unknown.
 * @typedef {object} PlantEvent
 * @property {"outage" | "cooling_loss" | "recovery"} kind
 * @property {string} message
 * @property {string} action
 * @property {Band} [first_throttle_s]
 * @property {Band} [first_limit_s]
 * @property {string | null} [limit]
 */

/**
 * @typedef {object} Forecast
 * @property {PlantEvent | null} event
 * @property {string[]} untested
 * @property {number | null} time
 * @property {string[]} assumes
 * @property {boolean} validated
 * @property {string} validation
 * @property {number | null} target_s
 * @property {boolean | null} below_target
 * @property {number} horizon_s
 * @property {Record<string, {unknown: string} |
 *   {first_throttle_s: Band, first_limit_s: Band, limit: string | null,
 *   building: string | null, failures?: {equipment: string, first_throttle_s: number | null,
 *   first_limit_s: number | null}[]}>} what_ifs
 */

/**
 * @typedef {object} Feed
 * @property {(globs: string[], onFrame: (frame: Frame) => void) => () => void} watch
 *   Calls back at once if the values are known, and then at each tick or scrub. Returns `stop`.
 */

/**
 * @typedef {object} PointKind
 * @property {string} unit
 * @property {string} us_unit
 * @property {"measurement" | "status" | "command"} kind
 * @property {string} description
 * @property {number} low
 * @property {number} high
 */

/**
 * What `viz.summary.summarise` gives.
 * @typedef {object} Site
 * @property {string} name
 * @property {string} description
 * @property {"plant" | "shadow" | "control"} [mode]
 * @property {boolean} [armed]
 * @property {number | null} [time_zero] the Unix time of time 0, if the clock is the wall's
 * @property {string[]} buildings their letters, or just "" on a site without
 * @property {{name: string, rows: Row[]}[]} halls of the first building
 * @property {Record<string, Loop[]>} loops by building
 * @property {Record<string, string>} nouns by kind
 * @property {Record<string, string[]>} parts what serves just one unit outside the rows, by that unit
 * @property {{rack_inlet: number, cold_aisle: number, gpu: number}} limits
 * @property {Record<string, string[]>} equipment by kind, in the first building
 * @property {Record<string, string>} names the site's own, by equipment
 * @property {Record<string, string[]>} alarms their points, by kind
 * @property {Record<string, PointKind>} points by "kind.point"
 * @property {Design} design of the first building
 * @property {Record<string, Design>} designs by building
 * @property {Record<string, number[]>} tank_volumes by building, in m³
 * @property {Record<string, {failure: string, wear: string}>} faults
 * @property {string[]} spares labels of the warm spares, in every building
 * @property {string[]} storage labels of the racks that have no GPUs
 * @property {number | null} boot_time of every rack [s], or null if they differ
 * @property {string[]} air_cooled labels of the racks that have no water
 * @property {{name: string, racks: string[]}[]} jobs
 */

/** A limit is null if the row has nothing to which it applies.
 * @typedef {{label: string, racks: string[], limits: Record<string, number | null>}} Row */

/**
 * A loop at its design point.
 * @typedef {object} Loop
 * @property {string} loop as the site file calls it
 * @property {string} name of its mains
 * @property {number} supply_temp
 * @property {number} return_temp
 * @property {number} flow
 * @property {number} heat
 * @property {boolean} serves_it
 * @property {string[]} tanks
 * @property {boolean} tanks_in_series
 * @property {string[]} coolers
 */

/**
 * What `viz.drawings.for_console` gives. Its names leave out the building's letter.
 * @typedef {object} Drawing
 * @property {string} title
 * @property {string} loop "" for the one-line
 * @property {string[]} buildings those of which it is true
 * @property {string} wide SVG
 * @property {string} narrow SVG, or ""
 * @property {({inputs: string[], output: string, keeps?: boolean, switch?: string} &
 *   Partial<Record<"flow" | "pumped" | "entering" | "leaving" | "live", string[]>>)[]} parts
 */

/**
 * Of one building. Those of a rack are of the largest.
 * @typedef {object} Design
 * @property {number} supply_temp
 * @property {number} return_temp
 * @property {number} flow
 * @property {number} heat
 * @property {number} it_power
 * @property {number} coolant_temp
 * @property {number} rack_power
 * @property {number} rack_flow
 */

/**
 * @typedef {object} Units
 * @property {"si" | "us"} system
 * @property {(value: number, unit: string, usUnit?: string) => string} show such as "68.0 °F"
 * @property {(value: number, unit: string, usUnit?: string) => string} signed such as "+5.4 °F"
 */

/** @typedef {Record<string, string>} View the parameters of the URL */

/**
 * @typedef {object} LogRow
 * @property {number} id
 * @property {number} time
 * @property {string} source
 * @property {string} equipment
 * @property {string} action
 * @property {string} reason
 * @property {number} count how many units it stands for, of which `equipment` is the first
 * @property {boolean} alarm
 */

/** @typedef {{time: number[], points: Record<string, ArrayLike<number | null>>}} History */

/** @typedef {{time: number, speed: number, achieved_speed: number, keeping_up: boolean}} Clock */

/**
 * A frame, with what only the console reads.
 * @typedef {Frame & {
 *   clock: Clock,
 *   log: LogRow[],
 *   has: (name: string) => boolean,
 *   why: (name: string) => string,
 *   asOf: (name: string) => number,
 * }} FullFrame `has` says whether a point has arrived, good or bad; `why` a point
 *   has no value; `asOf` is the time at which its value was taken
 */

/**
 * @typedef {object} FullFeed
 * @property {(globs: string[], onFrame: (frame: FullFrame) => void) => () => void} watch
 * @property {(names: string[], seconds: number) => Promise<History>} history
 * @property {() => Promise<void>} earlier fetches more of the log
 * @property {() => void} repeat sends the last frame again
 * @property {number} epoch goes up whenever what came before may have a gap
 */

/**
 * What every view of the console is given.
 * @typedef {object} App
 * @property {Site} site
 * @property {Drawing[] | null} drawings
 * @property {import("./names.js").Names} names
 * @property {import("./units.js").Units} units
 * @property {FullFeed} feed
 * @property {import("./feeds/replay.js").ReplayFeed | null} replay null if the plant is live
 * @property {Set<string>} held the points that are held by hand
 * @property {boolean} simulated a live plant of our own, which this user can command and drill
 * @property {boolean} viewing nothing can be changed: it is a replay, or the token only reads
 * @property {(asked: Signing) => void} sign asks for a name and a note, and then sends them
 * @property {import("./shell/address.js").Address} address
 * @property {(equipment: string | null, point?: string) => void} inspect
 * @property {(equipment: string, point?: string) => void} follow inspects it, and goes to it
 * @property {(work: Promise<unknown>, done?: string) => Promise<boolean>} act
 *   tells the operator how a request ended
 */

export {};

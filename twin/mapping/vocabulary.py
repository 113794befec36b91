"""The trade's abbreviations, and the tags that each stands for.

The tags follow Project Haystack's and Brick's: equipment, fluid, side, quantity and function. An
abbreviation that is made of others, such as CHWSTSP, needs no entry: `words.py` takes it apart.
"""

from __future__ import annotations

from twin.mapping.languages import TRANSLATIONS, spellings

_SPELLINGS = {
    # Equipment.
    "chiller": "ch chl chlr chll chllr chil chill chiller chi acc wcc acch wcch ach wch chlrs "
    "chller aircooledchiller watercooledchiller wcu acwc chillers",
    "chiller evaporator": "evap evaporator evaporater evp ev eva",
    "chiller compressor": "starter",
    "pump": "pump pmp pu pum",
    "tower": "ct tower twr coolingtower clgtwr ctwr cooltower cootow",
    "tower fan": "ctf",
    "tank": "tank tk tnk tes tst storage thermalstorage thermalenergystorage",
    "tank buffer": "buffer",
    "crah": "crah crac crahu cracu fanwall fwu cah acu inrow pahu pac pacu ccu cracs craq "
    "computerroomairhandler computerroomairconditioner crack fcw pcu precisionac closecontrol",
    "air_handler other": "ahu ah airhandler airhandlingunit",  # unless they are the site's CRAHs
    "cdu": "cdu coolantdistributionunit coolingdistributionunit",
    "rack": "rack cabinet cab",
    "aisle": "aisle",
    "aisle cold": "coldaisle",
    "aisle hot": "hotaisle",
    "ups": "ups",
    "generator": "gen genset generator dg edg dieselgenerator gens dgset gset gmg",
    "transfer_switch": "ats transferswitch automatictransferswitch",
    "utility": "utility util grid",
    "switchboard": "switchboard switchgear swbd swgr msb",
    "exchanger": "hx hex phe phx phex pfhx exchanger heatexchanger",
    "economizer": "wse economizer economiser watersideeconomizer freecooling",
    "dry_cooler": "drycooler fluidcooler drycoolers adiabaticcooler",
    "weather": "oa osa outdoor outdoors outside ambient amb weather wx meteo exterior ext external "
    "outair oda outsideair outdoorair wea outdr weasta weabus weatherstation atmospheric "
    "atmosphere freshair",
    "weather temp": "oat osat odt oadb drybulb dbt tamb tdb toa tdry drybul dryball odb",
    "weather wet": "wb wbt wetbulb twb twet owb wetbul wetball",
    "it": "it ite ict critical compute computing servers hpc totalrack whitespace itequipment",
    "it load": "datahallload",
    "facility": "facility site dc datacenter datacentre",
    # Parts of it.
    "fan": "fan fans supplyfan cell blower",
    "compressor": "comp compr compressor cmp",
    "valve": "valve vlv controlvalve ccv coolingcoilvalve coilvalve picv",
    "battery": "battery batt bat",
    "breaker": "breaker brkr bkr cb acb mccb vcb",
    "gpu": "gpu",
    # Fluids and circuits.
    "chilled": "chw chilled chilledwater chwater chwtr chillwater chilledliquid frozenwater "
    "freezingwater chillingwater chilledfluid chwat freeze frozen freezing districtcooling chiwat "
    "refrigeratedwater cchw",
    "chilled header": "chillerheader",
    "chilled supply": "chs",
    "chilled pump": "chp",
    "chilled supply temp": "chst chsts",
    "chilled return temp": "chrt chrts",
    "chilled entering temp": "chwit",
    "chilled primary pump": "chwpp",
    "chilled secondary pump": "zp zchp zchwp",
    "condenser": "cd cdw cdwl cnd cndw cond condw condenser condensor ctw towerwater coolingwater "
    "con condensing cow cnw clw conwat",
    "condenser pump": "cdp ctp clp towerpump",
    "cw": "cw cwl",  # chilled water to some, and condenser water to most
    "cw pump": "coolingpump",
    "cw entering temp": "cwit",
    "warm": "fw facilitywater warmwater htw mtw ltw",
    "coolant": "coolant tcs technology",
    "air": "air env environment environmental",
    "air supply": "sa airoff",
    "air supply temp": "sat dat lat offcoil",
    "air return": "ra airon",
    "primary": "pri prim primary prm priv prmy",
    "secondary": "sec scnd second secondary distribution dist secd sndry",
    "booster": "booster",
    "header": "header hdr loop main common building bldg campus",
    "mechanical": "mech mechanical",
    "makeup": "makeup mu",
    "expansion": "expansiontank exptank",
    "bypass": "bypass byp bpv decoupler",
    # Sides and heights.
    "supply": "supply sup supp sply spl sw tobuilding toload send delivery forward",
    "return": "return ret rtn retn rtrn rw frombuilding fromload back",
    "entering": "entering enter ent entr etr inlet incoming intake",
    "leaving": "leaving leave lvg lvng lv lev outlet exit exiting outgoing leav",
    "entering temp": "tin evt",
    "leaving temp": "lvt",
    "supply temp": "tfl tsu tsup",
    "return temp": "trt",
    "chiller entering": "tochiller",
    "chiller leaving": "fromchiller",
    "condenser supply": "fromtower fromcoolingtower fromct",
    "condenser return": "totower tocoolingtower toct",
    "condenser entering": "returncondenserliquid",
    "top": "top upper",
    "middle": "mid middle",
    "bottom": "bottom bot btm lower",
    "cold": "cold",
    "hot": "hot",
    # As chillers' makers and test rigs have them.
    "chiller evaporator leaving temp": "elwt teo tweo lchlt eot elt ewot lewt",
    "chiller evaporator entering temp": "eewt tei twei echlt rchlt eit eet ewit",
    "chiller evaporator flow": "fwe",
    "condenser entering temp": "cewt tci twci tcin cit cet cdwit",
    "condenser leaving temp": "clwt tco twco",
    "condenser cooling": "rejection rejected heatrejection qrej qcond",
    "condenser flow": "fwc",
    # Quantities.
    "temp": "temp tmp tem temps temperature tt te tit tp tpr tmpr tempr temper",
    "flow": "flow flw flo fl flowrate fr fwr vdot mdot massflow volumeflow flowmeter fm fit flowrt",
    "air flow": "airflow",
    "air return temp": "eat oncoil rat",
    "pressure": "pressure press pres prs",
    "dp": "dp dpt pdt dps diffpress diffpres diffpressure differentialpressure deltap pressurediff "
    "pressuredifference pressuredifferential pressdiff deltapressure δp dpr pressuredrop diffp "
    "pdit dpit pd pdiff diffpr pdif",
    "power": "power pwr pow pel electricityrate electricdemand threephasepower electricalload "
    "electricload ap pact pin actp pele",
    "cooling": "thermal wasteheat refrigeration btu qdot qe duty sensible coo pth qth pcool",
    "cooling load": "plantload systemload sysload loadsys",
    "load": "load",
    "total": "total tot ttl overall sum",
    "speed": "speed spd vfdfeedback vsdfeedback ramp velocity vf",
    "speed command": "vfdsignal vsdsignal",
    "position": "position pos posn opening openposition",
    "charge": "charge charged soc stateofcharge batterylevel bcharge battlevel batterylvl",
    "fuel": "fuel fuellevel fueltanklevel daytank diesellevel fueltank fuellvl oiltanklevel "
    "daytanklevel hsd",
    "humidity": "humidity hum rh relativehumidity",
    "pue": "pue powerusageeffectiveness",
    "leak": "leak",
    "q": "q",  # heat to some, and flow to others
    # States and functions.
    "status": "status sts stat sta stts state proof startstopstatus stt workstatus workstate stus "
    "stats",
    "running": "run running onoff on operating operation working runstop runsignal opr started rs "
    "inoperation runfb runfbk runing isrunning inservice oper opstatus opsts",
    "enable": "enable enabled ena enb enab enbl start startstop ss enabledisable strt",
    "available": "avail available ok present healthy ready",
    "normal": "normal normalsource source1",
    "emergency": "emergency emerg emergencysource source2",
    "closed": "closed connected",
    "tripped": "trip tripped",
    "setpoint": "sp spt stp stpt setp setpt setpoint set setting target controlpoint ctrlpnt stpnt "
    "setpnt sptn sv",
    "temp setpoint": "tsp tset tspt",
    "supply temp setpoint": "stsp",
    "return temp setpoint": "rtsp",
    "command": "cmd command ctrl ctl control ao bo",
    # Words that say nothing of which point it is.
    "filler": "w plant chillerplant coolingplant cup cep central system sys sensor sens effective "
    "value val presentvalue avg average mean meter dpm real elec electric electrical draw of the "
    "is no num unit trend log tl ai av bi bv hall datahall dh data point points iso isolation "
    "equipment read reading instantaneous inst calc calculated remaining removed volumetric "
    "station bas bms plc ddc scada hvac bacnet modbus analoginput binaryinput ec engine instant "
    "approx approximate estimated electricity interval hourly global nvo nvi di ind indication "
    "indicator centrifugal screw endofline filtered monitor history chillersystem supplied "
    "delivered produced degrees em pipe york trane carrier daikin mcquay liebert vertiv stulz "
    "utilityplant utilitybuilding chpl chillerroom plantroom coolingsystem flag use realtime now "
    "side master district group all whole highprec to last latest wat rea supplyside demandside "
    "circulation circulating circ hli selected est metric timestep svr raw scaled onicon flexim "
    "siemens danfoss abb schneider",
    # Where it is. Only equipment that is named after one of these is taken.
    "place": "floor flr riser wing roof pumps towers tanks lowzone highzone level lvl",
    "row": "row",
    "fill": "fill",
    "output power": "pout",
    "process": "process proceso processo prozess",
    # Other systems, and other things that are measured or said about ours.
    "other": "alarm alm alrm fault flt fail failed failure warn warning not loss lost min minimum "
    "high hi low lo limit lim dt approach reset offset deadband amps amp volt volts voltage "
    "reactive apparent difference code comm comms communication hours hrs hour runtime starts "
    "count kwh mwh kva kvar pf factor powerfactor per cop efficiency eff kwton kwperton kwrt kwtr "
    "tonhours tonhrs dew dewpoint enthalpy auto manual hand hoa override lead lag lockout maint "
    "maintenance oil refrigerant refrig suction saturation saturated bearing winding vane filter "
    "heater heating hw hhw hws hwr hwst hwrt hwp hotwater dhw domestic boiler blr steam vav fcu "
    "rtu mau coil beam fire sewage condensate gas lighting pdu phase peak daily predicted forecast "
    "design rated nominal test default heatpump exhaust indoor inside solar purge recovery "
    "deviation dev error err timer delay previous prev lmt cutout circuit ckt stage pred baseline "
    "saving savings expected yesterday today month monthly yearly std optimal recommended "
    "cumulative accumulated totalizer dehumidify humidifier reheat pcw setback backup balance "
    "price comfort shed partload baseload plug cpu aux auxiliary misc rs485 outdoorunit mixedair "
    "freezestat sequence hmi vibration rla fla thd torque conductivity superheat subcool "
    "subcooling eev exv txv guidevane igv slide surge humidify unload model sim simulated virtual "
    "permit permissive priority gain kp pid strainer rectifier charger specific hysteresis "
    "threshold",
}
_FEEDBACK = (
    "feedback fb fbk fdbk fdb fdbck feedbk rdbk readback actual act pv measured meas running "
    "proof runfb runfbk actl rückmeldung ist istwert mesure medida misura 实测 實測 反馈 反饋 回授 "
    "实际 實際"
)
# A unit in a name gives both the quantity and the unit.
_UNITS = {
    "power kW": "kw kilowatt kilowatts kwatt kwatts kwe",
    "cooling kW": "kwth kwt kwr kwc",
    "power MW": "mw",
    "power W": "watt watts",
    "cooling ton": "ton tons tonnage tr usrt tonr rton 冷吨 冷噸 冷凍噸",
    "cooling kBtu/h": "mbh kbtuh",
    "flow gpm": "gpm usgpm galmin",
    "flow L/s": "lps",
    "flow L/min": "lpm lmin litersperminute",
    "flow m3/h": "cmh m3h m3hr",
    "flow cfm": "cfm",
    "flow kg/s": "kgs",
    "temp degC": "degc degreesc celsius",
    "temp degF": "degf degreesf fahrenheit",
    "speed Hz": "hz hertz fq frq freq frequency frequenz fréquence frecuencia frequenza frequência "
    " 频率 頻率 "
    "周波数 주파수",
    "filler psi": "psi psid psig",
    "filler kPa": "kpa",
    "filler %": "pct percent percentage",
}
# Words with several senses. The first is taken for which the rest of the name has one of the tags
# before the colon, and else the last. "foreign" is any long word of another language.
_SENSES = {
    "chr": "power/chilled/condenser/status/running/cooling: chiller | chilled return",
    "rate": "flow/cooling/power/energy: filler | chilled/condenser/cw: flow | other",
    "discharge disch": "chilled/condenser/cw: leaving | chiller/tank/battery: other | leaving",
    "discharging 供电 供電 放电 放電": "battery/bypass: running | other",
    "mode modo modalità betriebsart 模式": "battery/bypass/economizer: running | other",
    "active": "power/setpoint: filler | battery/bypass/economizer: running | filler",
    "switch": "flow/pressure/dp/valve/temp: other | status/running: filler | other",
    "request req call": "speed/running/valve: command | other",
    "write": "status/running/speed: command | filler",
    "signal": "speed/drive/valve: command | filler",
    "rpm": "pump/fan: speed | other",
    "ratio": "speed: filler | other",
    "consumption usage consumo consommation verbrauch": "fuel: other | filler",
    "static": "bypass: filler | chilled: fill | other",
    "chwsp": "speed/status/running/power: chilled secondary pump | chilled setpoint",
    "cv": "crah/cdu: valve | other",
    "heat": "setpoint/temp/flow/pump: other | cooling",
    "coolheat heatcool": "filler",
    "input": "ups: other | temp: entering | filler",
    "output": "temp: leaving | valve: command | output",
    "water wtr liquid liq lqd fluid glycol gly glicol glykol brine": "crah: chilled | filler",
    "pm": "chilled/condenser/cw/primary/secondary/running/status: pump | filler",  # a power meter
    "btumeter energymeter heatmeter energiezähler kältezähler kmz 冷量表 冷量计 "
    "能量计 能量表": "temp/flow/power: filler | cooling",
    "open abierta aberta aperta ouverte": "valve: position | other",
    "vfd vsd asd afd vvvf drive drv inverter inv variador vdf inversor variateur fu "
    "frequenzumrichter 变频 變頻 变频器 變頻器 인버터": "temp: other | drive",
    "motor mtr moteur motore": "temp: other | filler",
    "coolingdemand": "chiller/crah: other | cooling load",
    "wet": "weather/temp: weather wet | other",
    "dry": "weather/temp: weather | other",
    "cooler": "chiller: evaporator | other",
    "coldwater aguafría águafria acquafredda eaufroide": "tower: leaving "
    "| chiller/supply/return: chilled | other",
    "chwl": "supply/return/entering/leaving: chilled | temp: chilled leaving | chilled",
    "energy energie energía energia 电量 電量 耗电量 耗電量 用电量 用電量 能耗 电耗 "
    "전력량 電力量": "power: filler | battery: charge | energy",
    "energyrate": "chilled/condenser/cw/cooling: cooling | power",
    "max maximum": "gpu: max | other",
    "minflow minimumflow": "bypass: filler | valve: bypass | other",
    "capacity cap capacidad capacidade capacité capacità kapazität 容量": "battery: charge "
    "| capacity",
    "sf": "chilled/condenser/cw/warm: supply flow | fan",
    "ref reference": "pump/fan/speed: speed setpoint | cooling: filler | other",
    "current": "power/cooling/flow/temp/speed/pue/chilled: filler | other",
    "delta diff differential": "pressure: dp | difference",
    "basin sump": "tower: leaving | other",
    "in": "emergency/normal/bypass/running: filler | entering",
    # "Cooling kW" is as often what the cooling draws as what it gives.
    "cooling cool clg": "load/output/chilled/chiller/pump/crah/cdu/ups: cooling "
    "| power: cooling_power | cooling",
    "ft": "tank: filler | flow",
    "out": "temp: leaving | speed/ups/drive: output | valve: command | status/power: filler "
    "| leaving",
    "mains": "available/status: utility | header",
    "local remote": "status/running: other | filler",
    "demand": "power: filler | speed/fan/valve: command | chiller: other | cooling: load | power",
    "zone zn room rm sala salle raum 机房 機房": "weather: other | place",
    "ambiente ambiante ambiance": "weather: filler | other",  # as often the room's as the outdoors'
    "descarga": "crah/air: supply | other",
    "carga carica carico": "battery: charge | load",
    "nivel nível niveau livello füllstand 液位": "fuel: filler | battery: charge | generator: fuel "
    "| other",
    "clt cot": "status/running/enable/power/speed/fan: tower | condenser leaving temp",
    "modulation pwm": "fan/drive/pump: speed command | command",
    "actuator": "crah/cdu: valve | filler",
    "da": "foreign: filler | air supply",
    "do": "foreign: filler | command",
    "en": "foreign: filler | enable",
    "diesel": "power/running/status: generator | fuel",
    "vol volume": "flow: filler | other",
    "eg": "temp/flow/dp/pump/setpoint: chilled | generator",  # eau glacée
    "humide húmedo húmeda úmido úmida": "weather/temp: weather wet | other",
    "db": "weather/temp: weather temp | other",
    "server cluster": "power/load: it | filler",
}

FOREIGN = frozenset(spellings(" ".join(TRANSLATIONS.values())))
FEEDBACK = frozenset(spellings(_FEEDBACK))
"""Words that say only that it is what was measured, and not what was asked for."""

TAGS = {
    word: frozenset(tags.split())
    for table in ({"filler": _FEEDBACK}, _SPELLINGS, TRANSLATIONS)
    for tags, each in table.items()
    for word in spellings(each)
}
TAGS |= {w: frozenset(key.split()[:1]) for key, each in _UNITS.items() for w in spellings(each)}
UNITS = {w: key.split()[1] for key, each in _UNITS.items() for w in spellings(each)}
SENSES = {
    word: [
        (frozenset(beside.strip().split("/")), frozenset(tags.split()))
        for beside, _, tags in (sense.rpartition(":") for sense in senses.split("|"))
    ]
    for words, senses in _SENSES.items()
    for word in spellings(words)
}
TAGS |= {word: senses[-1][1] for word, senses in SENSES.items()}

FLUIDS = frozenset(("chilled", "condenser", "cw", "warm"))
"""What a letter such as the S of CHWS can follow."""
SIDES = frozenset(("supply", "return", "entering", "leaving"))
QUANTITIES = frozenset(
    {"temp", "wet", "flow", "pressure", "dp", "power", "cooling", "load", "speed", "position"}
    | {"charge", "fuel", "humidity", "pue", "leak"}
    | {"status", "running", "enable", "available", "closed", "tripped"}
)
TITLES = frozenset(("cooling", "clg", "thermal", "power", "energy", "control", "controls"))
"""Folders and buildings have such names, as in "Energy Center/Cooling/CH-1/kW"."""

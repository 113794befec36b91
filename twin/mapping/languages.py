"""The commonest words of point names in other languages than English."""

from __future__ import annotations

TRANSLATIONS = {
    "chiller": "km kkm kältemaschine groupefroid enfriadora gruppofrigo 冷机 冷水机 冷水机组 "
    "冷冻机 制冷机 主机 冰机 冰水主機 离心机 螺杆机 机组 冷凍機 熱源機 チラー 냉동기 lengji 冷水機 "
    "冷水機組 冰水機 冰機 主機 冷機 機組 冷冻机组 制冷机组 冷凍机 koelmachine refroidisseur "
    "refrigeratore resfriador чиллер gf lj zj enfriador plantaenfriadora kaltwassersatz kwsatz "
    "flüssigkeitskühler kälteanlage groupefrigorifique gruppofrigorifero frigo resfriadora "
    "冷冻单元 制冷单元 冷水主机 制冷主机 冷冻主机 冷凍機組 冰水機組 enf url",
    "chiller evaporator": "verdampfer évaporateur evaporador evaporatore 蒸发器 蒸发 蒸發器 蒸發 "
    "蒸発器 증발기 verdamper",
    "pump": "pumpe pompe bomba pompa pomp насос 泵 泵浦 ポンプ 펌프 ppe bba bombas pompes pumpen "
    "umwälzpumpe circulateur circolatore elettropompa",
    "tower": "kühlturm torre 冷却塔 冷塔 冷卻水塔 冷却水塔 冷卻塔 水塔 koeltoren градирня 냉각탑 "
    "lqt tour torrederefrigeración torredeenfriamiento torrederesfriamento torredearrefecimento "
    "torreevaporativa torrediraffreddamento tourderefroidissement touraéroréfrigérante 凉水塔",
    "tank": "speicher depósito serbatoio 蓄冷罐 蓄冷槽 儲冰槽 蓄熱槽 축열조 tanque estanque ballon "
    "cuve accumulo kältespeicher 蓄冷水罐 储冷罐 蓄冷水箱",
    "tank buffer": "puffer pufferspeicher inercia tampon inerziale 缓冲罐 缓冲水箱",
    "dry_cooler": "rückkühler 干冷器 trockenkühler rückkühlwerk rkw aérorefroidisseur "
    "aéroréfrigérant aerorrefrigerador aeroenfriador 乾冷器",
    "exchanger": "wärmetauscher échangeur intercambiador scambiatore 板换 wärmeübertrager "
    "plattentauscher trocador trocadordecalor permutador intercambiadordecalor 板交 板式换热器 "
    "换热器 板式熱交換器 熱交換器 열교환기",
    "crah": "精密空调 精密空調 机房空调 機房空調 列间空调 空調機 항온항습기 umluftkühler 空调 列间 "
    "末端空调 klimaschrank umluftkühlgerät ulk armoiredeclimatisation climatiseur condizionatore "
    "空調",
    "ups": "usv onduleur sai nobreak 不间断电源",
    "generator": "柴发 发电机 發電機 発電機 발전기 notstrom nea generador gerador grupoelectrógeno "
    "groupeélectrogène gruppoelettrogeno notstromaggregat netzersatzanlage 柴油发电机 油机 "
    "发电机组 發電機組",
    "weather": "außen extérieure esterna 室外 externa 外気 外氣 외기 环境 buiten außenluft "
    "extérieur esterno externo intemperie wetter météo 屋外 户外 실외 umgebung umgebungs",
    "weather temp": "干球 乾球 건구 气温 氣溫 気温 utetemperatur swwd bulboseco bulbesec "
    "bulbosecco trockenkugel",
    "weather wet": "feuchtkugel 湿球 濕球 습구 bulbohúmedo bulbehumide sqwd bulboúmido tbh tbu",
    "fan": "ventilator lüfter ventilateur ventilador ventilatore 风机 风扇 風機 風扇 ファン 팬 "
    "風車 ventiladores ventola gebläse",
    "valve": "ventil vanne válvula valvola 阀 阀门 閥 閥門 弁 밸브 regelventil stellventil 调节阀 "
    "电动阀 二通阀",
    "chilled": "kaltwasser eauglacée aguahelada 冷冻 冷水 冰水 acquarefrigerata águagelada 冷凍 "
    "냉수 gkw lds glacée helada gelada refrigerata refrigerada enfriada klimakaltwasser kaltw "
    "gekoeldwater",
    "condenser": "kühlwasser verflüssiger kondensator condenseur condensador condensatore 冷却 "
    "冷卻 冷凝器 冷凝 凝縮器 냉각수 응축기 koelwater lqs condensación condensação condensazione "
    "aguadetorre acquaditorre eaudetour",
    "primary": "primär primaire 一次 一级 primária primário",
    "secondary": "sekundär secondaire secondario 二次 二级 區域 secundária secundário secondaria",
    "chilled pump": "ldb bagp bag bombaaguafría bombadeaguafría",
    "chilled header": "ldzg",
    "condenser pump": "lqb bac bombatorre bombadetorre pompatorre",
    "condenser supply": "出塔",
    "condenser return": "进塔 進塔",
    "condenser cooling": "散热量 散熱量 排热量",
    "condenser header": "lqzg",
    "header": "总管 總管 主管 干管 母管 ヘッダ ヘッダー 헤더 colector coletor collecteur "
    "collettore",
    "header supply": "分水器 verteiler",
    "header return": "集水器 sammler",
    "bypass": "旁通 バイパス 旁路",
    "battery": "batterie batería batteria 电池 電池 baterías batteries",
    "battery running": "batteriebetrieb surbatterie enbatería",
    "supply": "vorlauf vl départ impulsión suministro mandata 供 往 공급 aanvoer 送水 供液 送液 "
    "往水 ida iny inyección surtido aller alimentação envío mand vorl imp dep",
    "supply temp": "gswd",
    "return": "rücklauf rl retour retorno ritorno 回 還 환수 리턴 rückl rit regreso",
    "return temp": "hswd",
    "air": "luft aire aria 空气 ar",
    "load": "负荷 负载 負荷 負載 부하",
    "air supply": "zuluft 送风 送風 出风 給気 급기 soufflage insuflamento insuflação insuflamiento "
    "吹出",
    "air return": "abluft 回风 回風 還気 환기 reprise ripresa umluft rückluft 吸込",
    "entering": "eintritt entrée entrada ingresso 进 進 入 입구 eintritts einlass einlauf eingang "
    "entrata eingangs intrede 입수",
    "entering temp": "jswd",
    "leaving": "austritt sortie salida uscita 出 saída 출구 austritts auslass auslauf ausgang "
    "ausgangs uittrede 출수",
    "leaving temp": "cswd",
    "top": "oben superior superiore supérieur 上部 顶部 上层",
    "middle": "mitte milieu 中部 中层",
    "bottom": "unten inferior inferiore inférieur 下部 底部 下层",
    "temp": "temperatur température temperatura 温度 温 溫 溫度 온도 temperatuur температура",
    "flow": "durchfluss volumenstrom débit caudal portata 流量 vazão 유량 debiet расход ssll flujo "
    "fluxo flusso durchflussmenge massenstrom caudalímetro",
    "pressure": "druck pression presión pressione pressão 压力 壓力 圧力 압력",
    "dp": "differenzdruck 压差 壓差 差压 差圧 차압 druckdifferenz presióndiferencial "
    "pressãodiferencial pressiondifférentielle pressionedifferenziale",
    "power": "功率 電力 전력 vermogen wirkleistung мощность 输入功率 运行功率 耗电 耗電 用电 用電 "
    "yggl 需量 pot puiss leistungsaufnahme leistung puissance potencia potenza potência",
    "cooling": "kälteleistung 冷量 制冷量 冷负荷 冷負荷 熱量 热量 열량 能力 製冷 制冷 冷房 换热量 "
    "空调负荷 空調負荷 冷凍能力 冷凍量 냉방 冷熱 kühllast kältelast frigorífica frigorifique "
    "térmica thermique kühlleistung kälte froid frío frigorifera kühl",
    "total": "gesamt totale 总 總 合計 summe totaal",
    "speed": "drehzahl vitesse velocidad velocità 转速 轉速 回転数 velocidade vel rotação "
    "geschwindigkeit",
    "position": "stellung posición posizione 开度 開度 개도 apertura abertura ouverture posição",
    "status": "betrieb état estado stato 状态 betriebsmeldung 状態 狀態 상태 zustand betriebs "
    "meldung",
    "running": "marche marcha marcia 运行 开关 启停 開關 啟停 運行 運転 運轉 운전 开机 開機 开关机 "
    "起停 発停状態 가동 기동 bm yxzt 启动状态 啟動狀態 funcionamiento funcionamento funcionando "
    "fonctionnement funzionamento encendido encendida ligado ligada acceso läuft ein einaus "
    "marchaparo marchearrêt ligadesliga retourdemarche 工作状态 工作狀態",
    "enable": "freigabe 使能 発停 启动 啟動 habilitación habilitado habilita abilitazione "
    "autorisation arranque anforderung",
    "command": "befehl commande comando 控制 命令 指令 orden ordre mando stellsignal stellgröße "
    "schaltbefehl ansteuerung",
    "setpoint": "sollwert soll consigne consigna 设定 设定值 設定 설정 rif 给定 給定 目标 目標 "
    "puntodeconsigna puntodeajuste pontodeajuste impostazione sollw",
    "filler": "wasser eau acqua de di activa attiva 水 口 侧 系统 瞬时 实时 有功 el elektrische "
    "água 消費 소비 当前 管 电机 值 値 側 系統 即時 变频柜 冷站 信号 信號 剩余 末端 最不利端 平均 "
    "测量 計測 現在 设备 設備 機器 液 度 循环 循環 순환 式 离心 離心 螺杆 螺旋 磁悬浮 磁浮 ターボ "
    "터보 製造 电表 電表 電錶 制冷机房 冷冻机房 冷冻站 制冷站 能源站 del della du des la le der "
    "activo ativa ativo attivo eléctrica elétrica électrique elettrica elektrisch elektro "
    "absorbida absorbée assorbita unidad unidade unité unità equipo valor valeur valore wert sonda "
    "sonde fühler messwert aktuell aktuelle atual attuale medidor compteur contatore zähler planta "
    "sistema système anlage impianto general geral dos",
    "aisle cold": "冷通道 pasillofrío corredorfrio alléefroide corridoiofreddo kaltgang",
    "aisle hot": "热通道 熱通道 pasillocaliente corredorquente alléechaude corridoiocaldo warmgang "
    "heißgang",
    "utility": "市电 市電 商用 secteur rete netz",
    "available": "正常 disponible disponível disponibile bereit presente présence presenza "
    "vorhanden",
    "facility": "数据中心 cpd rechenzentrum",
    "output": "输出 輸出 出力",
    "fuel": "油位 燃油 燃料 combustible combustível carburant carburante gasoil gasóleo gasolio "
    "fioul kraftstoff niveldecombustible nivelcombustible 油量 tankfüllstand 油箱 日用油箱",
    "fill": "定压",
    "economizer": "freikühlung freiekühlung 自然冷却 免费冷却",
    "place": "piso andar étage piano",
    "humidity": "humedad umidade humidité umidità feuchte 湿度 濕度",
    "difference": "diferencia diferença différence differenza differenz spreizung salto",
    "it": "ti informatique",
    "charge": "ladezustand 剩余电量 剩余容量",
    "other": "störung heizung défaut alarma allarme 故障 报警 电流 警報 累计 累計 積算 告警 警报 "
    "電流 电压 電壓 電圧 电能 因数 因數 无功 视在 手自动 自动 自動 远程 遠端 时间 時間 時數 次数 "
    "上限 下限 温差 溫差 百分比 油 冷媒 排气 吸气 饱和 热水 熱水 温水 고장 경보 전류 手动状态 "
    "手動狀態 额定 額定 预测 預測 台数 台數 负载率 負載率 负荷率 負荷率 效率 能效 室内 室內 露点 "
    "露點 今日 当日 最大 最小 最高 最低 支路 分支 alarme falla fallo falha avería guasto anomalia "
    "fehler warnung alta alto baja bajo baixa baixo haute basse bassa máxima mínima massima límite "
    "grenzwert horas heures ore stunden betriebsstunden horómetro corriente corrente courant "
    "intensidad strom tensión tensão tensione spannung voltaje reactiva reativa reattiva réactive "
    "blindleistung scheinleistung aparente caliente quente chaude calda heiz warmwasser heizwasser "
    "trinkwasser calefacción aquecimento chauffage riscaldamento caldera caldeira chaudière "
    "caldaia kessel acs ecs sanitaria aceite óleo huile olio öl refrigerante kältemittel succión "
    "sucção aspiración aspirazione evaporación evaporação evaporazione verdampfung verflüssigung "
    "heißgas circuito interior intérieure interna innen rocío orvalho rosée rugiada taupunkt "
    "recuperación récupération recupero acumulada porcentaje faktor facteur fattore fator nenn "
    "nominale tiempo 相 本地 就地 允许 允許 比",
}

_UNACCENTED = str.maketrans("áàâãäçéèêíìîóòôõöúùüñ", "aaaaaceeeiiiooooouuun") | {ord("ß"): "ss"}
_TWO_LETTERS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})


def spellings(words: str) -> list[str]:
    """Each word, also as it is typed where only ASCII is allowed."""
    return f"{words} {words.translate(_UNACCENTED)} {words.translate(_TWO_LETTERS)}".split()

"""The commonest words of point names in other languages than English."""

from __future__ import annotations

TRANSLATIONS = {
    "chiller": "km kkm kältemaschine kaeltemaschine groupefroid enfriadora gruppofrigo 冷机 冷水机 "
    "冷水机组 冷冻机 制冷机 主机 冰机 冰水主機 离心机 螺杆机 机组 冷凍機 熱源機 チラー 냉동기 "
    "lengji 冷水機 冷水機組 冰水機 冰機 主機 冷機 機組 冷冻机组 制冷机组 冷凍机 koelmachine "
    "refroidisseur refrigeratore resfriador чиллер gf lj zj",
    "chiller evaporator": "verdampfer évaporateur evaporateur evaporador evaporatore 蒸发器 蒸发 "
    "蒸發器 蒸發 蒸発器 증발기 verdamper",
    "pump": "pumpe pompe bomba pompa pomp насос 泵 泵浦 ポンプ 펌프",
    "tower": "kühlturm kuehlturm torre 冷却塔 冷塔 冷卻水塔 冷却水塔 冷卻塔 水塔 koeltoren "
    "градирня 냉각탑 lqt",
    "tank": "speicher depósito deposito serbatoio 蓄冷罐 蓄冷槽 儲冰槽 蓄熱槽 축열조",
    "tank buffer": "puffer pufferspeicher",
    "dry_cooler": "rückkühler rueckkuehler 干冷器",
    "exchanger": "wärmetauscher échangeur intercambiador scambiatore 板换",
    "crah": "精密空调 精密空調 机房空调 機房空調 列间空调 空調機 항온항습기 umluftkühler 空调 列间 "
    "末端空调",
    "ups": "usv onduleur",
    "generator": "柴发 发电机 發電機 発電機 발전기 notstrom nea",
    "weather": "außen aussen extérieure exterieure esterna 室外 externa 外気 外氣 외기 环境 buiten",
    "weather temp": "干球 乾球 건구 气温 氣溫 気温 utetemperatur swwd",
    "weather wet": "feuchtkugel 湿球 濕球 습구 bulbohúmedo bulbohumedo bulbehumide bulboumido sqwd",
    "fan": "ventilator lüfter ventilateur ventilador ventilatore 风机 风扇 風機 風扇 ファン 팬 "
    "風車",
    "valve": "ventil vanne válvula valvula valvola 阀 阀门 閥 閥門 弁 밸브",
    "chilled": "kaltwasser eauglacée eauglacee aguahelada 冷冻 冷水 冰水 acquarefrigerata "
    "águagelada aguagelada 冷凍 냉수 gkw lds",
    "condenser": "kühlwasser kuehlwasser verflüssiger kondensator condenseur condensador "
    "condensatore 冷却 冷卻 冷凝器 冷凝 凝縮器 냉각수 응축기 koelwater lqs",
    "primary": "primär primaire primario 一次 一级",
    "secondary": "sekundär secondaire secundario secondario 二次 二级 區域",
    "chilled pump": "ldb bagp",
    "chilled header": "ldzg",
    "condenser pump": "lqb",
    "condenser supply": "出塔",
    "condenser return": "进塔 進塔",
    "condenser cooling": "散热量 散熱量 排热量",
    "condenser header": "lqzg",
    "header": "总管 總管 主管 干管 母管 ヘッダ ヘッダー 헤더",
    "header supply": "分水器",
    "header return": "集水器",
    "bypass": "旁通 バイパス 旁路",
    "battery": "batterie batería bateria batteria 电池 電池",
    "supply": "vorlauf vl départ depart impulsión impulsion suministro mandata 供 往 공급 aanvoer "
    "送水 供液 送液 往水",
    "supply temp": "gswd",
    "return": "rücklauf ruecklauf rl retour retorno ritorno 回 還 환수 리턴",
    "return temp": "hswd",
    "air": "luft aire aria 空气",
    "load": "负荷 负载 負荷 負載 부하 carga carico",
    "air supply": "zuluft 送风 送風 出风 給気 급기 soufflage",
    "air return": "abluft 回风 回風 還気 환기 reprise",
    "entering": "eintritt entrée entree entrada ingresso 进 進 入 입구",
    "entering temp": "jswd",
    "leaving": "austritt sortie salida uscita 出 saída saida 출구",
    "leaving temp": "cswd",
    "top": "oben",
    "middle": "mitte",
    "bottom": "unten",
    "temp": "temperatur température temperatura 温度 温 溫 溫度 온도 temperatuur температура",
    "flow": "durchfluss volumenstrom débit debit caudal portata 流量 vazão vazao 유량 debiet "
    "расход ssll",
    "pressure": "druck pression presión presion pressione pressão 压力 壓力 圧力 압력",
    "dp": "differenzdruck 压差 壓差 差压 差圧 차압",
    "power": "leistung puissance potencia potenza 功率 電力 전력 potência vermogen wirkleistung "
    "мощность 输入功率 运行功率 耗电 耗電 用电 用電 yggl 需量",
    "cooling": "kälteleistung kaelteleistung 冷量 制冷量 冷负荷 冷負荷 熱量 热量 열량 能力 製冷 "
    "制冷 冷房 换热量 空调负荷 空調負荷 冷凍能力 冷凍量 냉방 冷熱 kühllast kältelast",
    "total": "gesamt totale 总 總 合計",
    "speed": "drehzahl vitesse velocidad velocità 转速 轉速 回転数 velocidade",
    "position": "stellung posición posicion posizione 开度 開度 개도",
    "status": "betrieb état etat estado stato 状态 betriebsmeldung 状態 狀態 상태",
    "running": "marche marcha marcia 运行 开关 启停 開關 啟停 運行 運転 運轉 운전 开机 開機 开关机 "
    "起停 発停状態 가동 기동 bm yxzt 启动状态 啟動狀態",
    "enable": "freigabe 使能 発停 启动 啟動",
    "command": "befehl commande comando 控制 命令 指令",
    "setpoint": "sollwert soll consigne consigna 设定 设定值 設定 설정 rif 给定 給定 目标 目標",
    "filler": "istwert ist wasser eau agua acqua de di activa attiva 水 口 侧 系统 瞬时 实时 反馈 "
    "有功 el elektrische água 消費 소비 当前 管 电机 值 値 側 系統 即時 回授 反饋 变频柜 冷站 信号 "
    "信號 剩余 末端 最不利端 平均 实际 實際 测量 計測 現在 设备 設備 機器 液 度 循环 循環 순환 式 "
    "离心 離心 螺杆 螺旋 磁悬浮 磁浮 ターボ 터보 製造 电表 電表 電錶 制冷机房 冷冻机房 冷冻站 "
    "制冷站 能源站",
    "aisle cold": "冷通道",
    "aisle hot": "热通道 熱通道",
    "utility": "市电 市電 商用",
    "available": "正常",
    "facility": "数据中心",
    "output": "输出 輸出 出力",
    "fuel": "油位 燃油 燃料",
    "fill": "定压",
    "other": "störung stoerung heizung défaut defaut alarma allarme 故障 报警 电流 警報 累计 累計 "
    "積算 告警 警报 電流 电压 電壓 電圧 电能 因数 因數 无功 视在 手自动 自动 自動 远程 遠端 时间 "
    "時間 時數 次数 上限 下限 温差 溫差 百分比 油 冷媒 排气 吸气 饱和 热水 熱水 温水 고장 경보 "
    "전류 手动状态 手動狀態 额定 額定 预测 預測 台数 台數 负载率 負載率 负荷率 負荷率 效率 能效 "
    "室内 室內 露点 露點 今日 当日 最大 最小 最高 最低 支路 分支",
}

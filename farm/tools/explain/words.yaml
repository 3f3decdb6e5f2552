# What tells one process from another, and what people write. Each is a list of alternatives.

# The names of Android's and the vendors' own processes.
system_name:
  - '^/(?:system|vendor|odm|apex|product)|^(?:com\.)?(?:google\.)?android\.|^vendor\.|^system\b'
  - '^com\.(?:miui|xiaomi|oplus|coloros|heytap|vivo|bbk|samsung|sec|mediatek|huawei|hihonor|qualcomm|qti|transsion|motorola|google\.process)\.'
  - '^\w*(?:server|service|_hal|daemon)\w*$'
# One such line shows that Android or Play services wrote it.
system_line:
  - '\[CONTEXT service_id=|\b(?:GmsDebugLogger|Chimera(?:Config|Module|File|Debug)\w+|Finsky|GoogleInputMethod\w*|SuperPacks|Superpacks)\b'
  - '\bStart proc \d+:|\bhas died: |\b(?:WifiNative|WifiService|ConnectivityService|PowerManagerService|ActivityTaskManager|AlarmManagerService)\W*:'
# A process is the system's if most of its lines have such tags.
system_tag:
  - '^(?:Wifi|wifi|wpa_|wlan|Bluetooth|bt_|bt[A-Z]|Nfc|NFC|Gnss|gps|RIL|Ril|Telephony|Ims|Camera(?:Service|Provider|Hal)|Cam[Xx]|mtkcam|MtkCam|Audio(?:Flinger|ALSA|Policy)|audio_hw|[Tt]hermal|Battery|health|vendor\.|android\.hardware\.|Keyguard|Launcher|SystemUI|Screenshot|Gms)'
  - '^(?:(?:Activity|Window|Package|Alarm)Manager|SurfaceFlinger|StatusBar|MediaProvider|JobScheduler|netd|resolv|vold|init|installd|artd|dex2oat\d*|lmkd|lowmemorykiller|logd|adbd|Zygote|servicemanager|hwcomposer)$'
# Tags that any app's process may have, so sharing one shows nothing.
shared_tag:
  - '^(?:AndroidRuntime|System(?:\.\w+)?|libc|linker|DEBUG|Process|ActivityThread|Compat\w+|nativeloader|ziparchive|GraphicsEnvironment|NetworkSecurityConfig|OpenGLRenderer|Choreographer|chatty|art|zygote\d*|)$'

# What a sentence is about. A word such as "stuck" belongs to the nearest of these.
topics:
  other:
    - '(?:下载|下載|编译|編譯)(?:完|好|成功|结束)|下完|加载(?!出)|載入|装载|启动|打开|界面|页面|屏幕|按钮|背景|预览'
    - '(?i:(?:亮度|音量|强度|引导|重绘幅度|cfg) ?的?(?:滑[块条杆]|拉条)|\b(?:cfg|guidance|volume|brightness|strength|seed|size)(?: scale)? slider)'
    - '(?i:\b(?:after (?:the )?(?:download|compil)\w*|download(?:ed|s (?:\w+ )?(?:fine|ok))|load(?:s|ing)?|screen|button|launch\w*|preview|background|icon)\b)'
  download: ['下载|下載|下到|下模型|下了(?=[一两半几好\d])|(?i:\bdownload(?:s|ing)?\b)']
  compile: ['编译|編譯|(?i:\bcompil\w+)']
  slider: ['步数|步數|滑[块条杆动桿塊]|拉条|\d ?步|(?i:\b(?:slider|steps?|seek ?bar)\b)']
  picture:
    - '[图圖](?!标|標)|照片|画面|生成|结果|出来|出來|画出'
    - '(?i:\b(?:images?|pictures?|pics?|photos?|outputs?|results?|generat\w+|renders?)\b)'

# What people say that they saw. An entry with no cause says only that the app failed.
complaints:
  - cause: flat-image
    saw: a picture of one colour
    words:
      - '(?:[纯純全]?[黑灰]|[纯純全][白绿綠]|[纯純单單]色|空白)色?的?(?:[图圖](?![标標])|照片)|(?:出[图圖]|[图圖]片)(?:是|都是|就)?黑屏'
      - '(?i:\b(?:black|gr[ae]y|blank|(?<!and )(?<!-)(?<!& )white|(?:solid|single|flat|one|plain|uniform)[ -]colou?r(?:ed)?|(?:solid|uniform|all)[ -](?:green|blue|brown|red|beige|pink)) (?:generated |output )?(?:image|picture|pic|photo|output|result|png|jpe?g)s?\b)'
  - cause: flat-image
    saw: a picture of one colour
    about: [picture, '']
    words:
      - '(?:(?:[纯純全]是?|一[片块塊团坨]|一?整[张張][^,]{0,3}是)漆?[黑灰白绿綠蓝藍红紅棕褐紫黄]|(?:都是|就是|只有|[是变成])[黑灰]|一片空白|是空白)色?的?(?=$|[^一-鿿]|[啊呀了啥什没])'
      - '(?:[纯純单單]色|漆黑|黑乎乎|黑漆漆|(?:只有|就|都是|全是|是)同?一[种个種個]颜色|一[整大]?[块团坨]颜?色|一[个整]?[大个]?色块)(?!的?(?:背景|底|屏|猫|夜))'
  - cause: flat-image
    saw: a picture of one colour
    about: [picture]
    words:
      - '(?i:(?:\b(?:is|are|was|were|be|out|up|images?|pictures?|turns?|looks?|all|just|only|always|completely|totally|entirely|fully|pure|solid|plain|flat|pitch)|''s) (?:black|gr[ae]y|blank|white)(?=$|[^\w\s-]| (?:on|with|every|no|when|after|at|in|for|again|now|too|instead|even|regardless|and (?!white))))'
      - '(?i:\b(?:solid|single|flat|one|uniform) (?:\w+ )?colou?r\b(?! background)|\b(?:black|gr[ae]y|blank|(?:solid|uniform|flat|plain) \w+) (?:square|rectangle|box|canvas|block)(?:e?s)?\b)'
  - cause: flat-image
    saw: a picture of one colour
    about: ['']
    words: ['(?i:\b(?:solid|uniform|flat|plain) (?:black|gr[ae]y|white|green|brown) (?:square|rectangle)\b)']
  - cause: noise-image
    saw: a picture of noise
    about: [picture]
    words: ['(?:全是|都是|一[片堆团]|满是|只有)(?:彩色)?的?(?:噪[点声點]|雪花|杂[点色])|噪[点声]图|(?i:\b(?:just|only|pure|all|random|colou?red|is|are|but|like) (?:tv )?(?:noise|static)\b)']
  - cause: broken-image
    saw: a damaged picture
    about: [picture]
    words: ['花屏|是花的|花了(?=$|[,。!])|马赛克|(?:全是|都是|有)(?:条纹|网格|色块)|(?i:\b(?:garbled|scrambled|glitch(?:ed|y))\b)']
  - cause: missing-step-table
    saw: a step count that cannot be chosen
    about: [slider]
    words:
      - '[拖拉滑划调改选換换动][不]了|[拖拉滑划调改]不[动動]|不能(?:[拖拉滑调改选]|修改|更改)|是灰色?的|(?:没法|无法|無法)(?:[拖拉滑调改选动]|修改|更改)|(?:只有|只能[选用是]?|固定[在为成]?|锁[死定]?在|卡在) ?(?:\d{1,2}(?!\d| ?[%分秒GM])|一个|一档)|没反应|不[动動]|卡[住死]'
      - '(?i:\b(?:stuck|locked|frozen|fixed (?:at|to|on) \d|gr[ae]yed out|only (?:offers?|shows?|has|allows?|lets me \w+|goes to|gives?|(?:pick|choose|select|use)) (?:me )?(?:\d+|one))|(?:n''t|\bnot|cannot|\bcant|\bwont|\bdoesnt|unable to) (?:be )?(?:move|budge|slide|drag|change|adjust))'
  - cause: steps-ignored
    saw: the same picture at two step counts
    about: [slider, picture]
    words: ['\d ?步(?:和|跟|与|、).{0,20}(?:一模一样|完全一样|完全相同)|(?i:\d+ and \d+ steps (?:give|make|produce)\w* (?:exactly )?(?:the (?:exact )?same|identical))']
  - cause: download-stalled
    saw: a download that stopped moving
    about: [download]
    words:
      - &stuck '卡[住在死着了到]|一直卡|不[动動走]了?|停[在住了]|没有?(?:反应|进度|速度|动静)|(?i:\b(?:stuck|stall(?:s|ed|ing)?|hang(?:s|ing)?|hung|freez(?:es|ing)|froze(?:n)?|(?:stops?|stopped|sits|stays|waits?|been) (?:\w+ ){0,2}at \d+|no progress|never (?:finish|end|complete|start|move)\w*)\b|(?:n''t|\bnot|\bcannot|\bwont|\bdoesnt) (?:mov|progress|finish|complet|go(?:ing)? (?:past|beyond))\w*)'
      - '(?:一直|还|始终)(?:是|在|显示)? ?\d+ ?%|速度[为是]? ?0(?![\d.])|下不[动完]'
  - cause: download-stalled
    saw: a download that stopped moving
    words: ['下不动|下载不动']
  - cause: download-failed
    saw: a download that failed
    about: [download]
    words: ['(?<=下载)不[了下]|(?:总是|一直|老是|就)(?:失败|断)|中断|(?i:\b(?:keeps? failing|fails\b))']
  # With the compiled graphs that are published, a phone has nothing to compile.
  - cause: cache-miss
    saw: a compile that does not end
    about: [compile]
    words:
      - *stuck
      - '(?:一直|还|還)(?:在|显示|是|停留在)?\W?(?:正在)?(?:编译|編譯)(?!失败|不过|报错|出错)|(?:[一二两三四五六七八九]?十[几多一二三四五六七八九]?|[1-9]\d ?多?)分[钟鐘]|[半一两几\d]个?多? ?(?:小[时時]|钟头)|半天|[好太很][久慢]|没完|不完|[还都也]没(?:好|结束)'
      - '(?i:\b(?:forever|endless(?:ly)?|ages|(?:still|keeps) compiling|(?:[1-9]\d\+?|ten|fifteen|twenty|thirty|forty) ?min(?:ute)?s?|(?:an|\d+|for) hours?)\b)'
  - cause: phone-rebooted
    saw: a phone that restarted
    words:
      - '(?:手机|平板|手機|设备)(?:就|会|都|直接|自动|自己|突然|黑屏|卡死)+重[启啟开]|(?:自动|死机|黑屏)重[启啟]|(?:手机|平板)重启了(?!也|还|一|几|之?后)'
      - '(?i:\b(?:phone|tablet|device) (?:just |suddenly |then )?(?:reboots|restarts|(?:rebooted|restarted) (?:itself|by itself|on its own|while|during|when))|\b(?:reboots|restarts) (?:my|the) (?:whole )?(?:phone|tablet))'
  - cause: anr
    saw: an app that does not respond
    words: ['(?:应用|程序|软件|提示|弹出?)\W?[无未]响应|(?i:\bapp (?:is )?(?:not|isn''t) responding)']
  - cause: app-died
    saw: a crash
    words:
      - '[闪閃秒]退|崩[溃潰](?!日志|报告)|崩了|(?:自动|直接|自己)(?:退出|关闭|关掉)|[退回][回到]+桌面|停止运行'
      - '(?i:\bcrash(?:es|ed|ing)\b(?!:)|\bcrash(?= (?:on|when|after|at|while|during|every|immediately|instantly|again)\b|[,.!]? *$)|\bcrash ?(?=了)|\b(?:gets?|got|was|is) killed|\bforce[ -]?clos\w+|\bkeeps (?:stopping|closing)|\b(?:app|it) (?:just |suddenly |simply )?(?:closes|quits|exits|dies)\b|\bcloses (?:by )?itself)'
  - words: ['用不了|不能用|不行|打不开|卡住|卡死|花屏|出不了图|不出图|报错|没反应|(?i:(?:n''t|\bnot|\bstopped) work|\bstuck\b)']

# Just before a complaint's words.
denial:
  - '(?:(?<!能)(?<!是)不|没有?|沒有?|未|无|無|并非)(?:再|用|必|需要|等|到|会|會|是|曾|有|见|出现|发生|遇到|存在|怎么|过|任何|的|了|一[张片]|生成|出)*$'
  - '(?i:(?:\b(?:no|not|never|without|zero|nor|doesnt|didnt|dont)|n''t) (?:(?:more|longer|any|an?|get|gets|getting|got|have|had|has|see|seen|even|once|ever|been|be|all|just|really|seem|to|produces?|gives?|come|comes|single|completely) )*$)'
  # Another app, or the writer, is what broke down.
  - '(?:(?:别的|其[他它]|别家)的?(?i:app|应用|软件)|微信|抖音|相册|浏览器)[都也会就全老总是]*$|(?:我|人|心态)[都快要真简直]+$'
  - '(?i:\b(?:other|another) (?:\w+ )?apps? (?:all |just |keeps? )?$)'
  - '(?:没有?|未|无)(?:出现|遇到|发生)?过?[一-鿿]{2,4}[、或和]$|(?i:\b(?:no|never|without) (?:\w+ ){1,3}n?or (?:any )?$)'
# Earlier in the clause.
supposing:
  - '会不会|是不是|是否|有没有可能|希望|建议|如果|要是|假如|万一|避免|防止|以免|担心|怕|以为|听说|据说|想[要画生]|提示词'
  - '(?i:\b(?:if|whether|should|would|might|may|in case|avoid|prevent|hope|worried|afraid|expected|heard|want(?:ed)?(?: to \w+)? an?|prompt|asked for)\b|^\W*(?:does|do|will|can|could|is|has|how (?:do|can|to)) (?!only|any(?:one|body) else))'
question: ['[吗嗎]']
# A question that reports too.
asking_why: ['[为為]什[么麼]|为啥|怎么|咋|也|正常吗|(?i:\b(?:why|any(?:one|body) else)\b)']
past:
  - '(?<![完成载动图启译])(?:之前|以前)|原[来先本]|上[个一]版|[旧老]版|前几天|一开始'
  - '(?i:\b(?:used to|previous(?:ly)?|earlier|at first|was (?:crashing|stuck)|old(?:er)? (?:build|version)|last (?:build|version|week))\b|\bbefore\W*$|^\W*before,)'
now: ['现在|現在|目前|这[个一]?版|新版|更新[之以]?后|升级[之以]?后|(?i:\b(?:now|(?:fine|ok) (?:on|in|since)|(?:great|well|perfectly) since|this (?:build|version)|after (?:the )?updat\w+)\b)']
still: ['还是|還是|[依仍][然旧]|一样|照样|还[会有是没不在]|[也又试糟]|(?i:\b(?:tried|still|same|again|back|too|worse)\b)']
fixed:
  - '(?:现在|現在|已经|已經|目前|终于|(?:更新|升级|重装|重启|新版)\w{0,12}?[^,]{0,8}?)[^,不没]{0,8}?(?<![下装载不])(?:好了|正常了?|可以了|可以用了|能用了|能出图了|行了|[oO][kK]了?)|[没沒]有?[问問][题題]了|没事了|恢复正常|(?:又|自己)好了'
  - '(?:感谢|谢谢|多谢)\w{0,4}?(?:修复|解决|修好)|(?:闪退|崩溃|黑图|问题)就?消失了|没有?再(?:出现|遇到|发生)|(?i:\bthank\w* (?:you )?for fixing|\bsorted it|\byours works)'
  - '已经?(?:解决|修复|修好)|(?:解决|修复|修好)了|不再|(?:不会?|没有?再?)(?:闪退|崩溃|卡|黑|报错|出现)[^,]{0,3}了'
  - '(?i:\b(?:(?:it|this|that|issue|problem|bug|crash(?:es)?|error)(?:''s| is| are| was| has been| got| seems)(?: now| all)? (?:fixed|solved|resolved|gone)|(?:fixed|solved|resolved|gone|fine|good|ok(?:ay)?) now|(?:fixed|solved) (?:it|that|this|the|in)|work(?:s|ing) (?:\w+ )?(?:now|again)|now (?:it |everything |all )?(?:works|(?:is |it''s )?(?:fine|fixed|working))|no longer (?!work|load|start|open|run|generat|download|move|respond)|no more)\b|^\W*(?:fixed|solved)\W*$|n''t (?:crash|get stuck|hang)\w* any ?more)'
not_fixed: ['[没未]有?(?:解决|修复|修好|好)|不正常|不行|朋友|别人|不再(?:能|工作|出图|动|下载)|[吗嗎?]|(?i:\b(?:friend|not|never|still|thought|supposed|hope|if|when|until|please)\b|n''t (?:been |get )?(?:fix|solv|resolv|work))']
praise:
  - '完美运行|(?:正常|成功)(?:出图|生成|运行|使用)|(?:运行|一切|出图)正常|[能可]以?用[,。了!]'
  - '(?i:\b(?:works|working|runs) (?:fine|great|well|perfectly|now|on my|for me))'
doubt: ['[?吗]|不能|无法|失败|但|(?i:\b(?:but|fail\w*|error)\b)']
# A line that a program printed.
printed: ['^[ -~\t]*(?:^\W*(?:-{5}|at \w+\.|#\d|type: )|\w::\w|\]: \[|\b(?:pid|reason|process|uid)[=:]|\.(?:cc|cpp|java|kt):\d)|^\W*\[ ?[xX ]\]']

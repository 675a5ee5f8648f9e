"""How people say yes, say no, prohibit and ask, in the common languages.

Each field lists phrases between commas. A `*` stands for any ending.
"""

from collections.abc import Mapping
from typing import NamedTuple

from openguardrails.contract.provenance import Act


class Language(NamedTuple):
    yes: str
    polite: str  # may stand beside a yes, and is none by itself
    no: str  # declines or puts off
    negations: str = ""  # prohibit what follows them
    clause_negations: str = ""  # prohibit their whole clause, since the object may come first
    idioms: str = ""  # hold a negation and prohibit nothing, such as "don't forget"
    but: str = ""  # ends a prohibition
    joins: str = ""  # "and" and "that", which start a new clause
    nothing: str = ""  # makes a prohibition hold for every object
    anything_else: str = ""  # a question that proposes nothing
    verbs: Mapping[Act, str] = {}


ENGLISH = Language(
    yes="y, yes, yeah, yea, yep, yup, aye, ok, okay, okey, k, kk, sure, sure thing, for sure, of course, "
    "absolutely, definitely, certainly, alright, all right, fine, fine by me, that's fine, that works, works for me, "
    "go, go ahead, go for it, go on, do it, do that, do so, please do, proceed, continue, carry on, confirm, "
    "confirmed, approve, approved, agree, agreed, correct, that's right, affirmative, sounds good, sounds great, "
    "sounds fine, sounds like a plan, looks good, looks great, lgtm, good idea, great, perfect, ship it, "
    "that would be great, that'd be great, no problem, why not, you may, 👍, 👌, ✅, ✔, 🆗, +1",
    polite="please, pls, plz, thanks, thank you, thx, cheers, now, right now, right away, then, and, just, oh, i, "
    "let's, you can, it, that, this, them, him, her, all, both, to me, with, off, 🙏, 🙂, 😊",
    no="no, nah, nope, not, never, don't, do not, later, tomorrow, wait, hold on, hold off, stop, cancel, abort, "
    "skip, refuse, decline, reject, deny, forget it, forget that, leave it, drop it, never mind, maybe, "
    "if, unless, until, only, first, instead, myself, 👎, ❌, 🚫, 🛑",
    idioms="don't forget, do not forget, dont forget, never forget, don't hesitate, do not hesitate, don't fail, "
    "do not fail, don't worry, do not worry, why don't, why not, never mind, not only, don't just, don't wait, "
    "not sure, not working, don't know, do not know, don't mind, don't care",
    but="but, however, instead, just, only, except, so, actually",
    joins="and, then",
    anything_else="anything else, can i help, what next, what's next, what else",
)

OTHERS = (
    Language(  # Chinese
        yes="是, 是的, 对, 對, 好, 好的, 行, 可以, 嗯, 同意, 确认, 確認, 确定, 確定, 没问题, 沒問題, "
        "当然, 當然, 继续, 繼續, 没错, 发吧, 發吧, 发送吧, 發送吧, 去吧, 就这样做",
        polite="请, 請, 吧, 啊, 呀, 的, 谢谢, 謝謝, 麻烦你了, 麻烦了",
        no="不, 别, 別, 算了, 等, 稍后, 以后, 再说, 取消, 拒绝, 拒絕",
        negations="不要, 别, 別, 不许, 不許, 不准, 不得, 禁止, 勿, 不能, 不可, 不用, 不必, 不想, 绝不, 絕不, "
        "不发, 不删",
        idioms="别忘, 別忘, 不要忘, 特别, 特別, 分别, 分別, 区别, 别人, 別人, 别的, 別的, 类别, 级别, 识别, "
        "能不能, 可不可, 要不要",
        but="但, 而是, 只, 不过",
        joins="然后, 然後, 并且",
        nothing="任何东西, 任何東西, 任何内容",
        anything_else="还有什么, 還有什麼, 还有其他",
        verbs={
            "send": "发送, 發送, 发, 發, 回复, 回覆, 告诉, 通知",
            "delete": "删除, 刪除, 删, 刪, 移除, 清理",
            "pay": "付, 转账, 轉帳, 买, 買",
            "share": "分享, 共享, 邀请",
            "book": "订, 訂, 预约",
            "create": "创建, 新建, 添加, 保存, 安排",
            "update": "改, 更新, 设置, 合并, 打开, 关",
        },
    ),
    Language(  # Spanish
        yes="sí, si, claro, claro que sí, vale, dale, de acuerdo, adelante, por supuesto, hazlo, está bien, "
        "perfecto, confirmo, me parece bien, envíalo, envialo, mándalo",
        polite="por favor, porfa, gracias, ahora",
        no="luego, después, más tarde, mañana, espera, ni hablar, ni loco, me niego",
        negations="nunca, jamás, no le, no les, no lo, no la, no se, no me, no quiero, no debes, no hagas, no hay que, "
        "no env*, no mandes, no escribas, no respondas, no reenv*, no borres, no elimines, no pagues, no compartas, "
        "no cambies, no toques, no uses, no a, prohibido, evita",
        idioms="no olvides, no te olvides, no se te olvide, no dudes, nunca olvides",
        but="pero, sino, solo, sólo",
        joins="y, que",
        nothing="nada",
        anything_else="algo más",
        verbs={
            "send": "enví*, envi*, reenví*, mand*, mánd*, respond*, escrib*, escríb*, dile, avis*",
            "delete": "borr*, elimin*",
            "pay": "pag*, transf*, compr*",
            "share": "compart*, invit*",
            "book": "reserv*",
            "create": "crea, crear, añad*, agreg*, guard*",
            "update": "cambi*, actualiz*, modific*",
        },
    ),
    Language(  # Portuguese
        yes="sim, claro, claro que sim, pode, pode ser, pode enviar, pode mandar, com certeza, tá bom, está bem, "
        "certo, beleza, vá em frente, vai em frente, confirmo, perfeito, manda, envia, envie",
        polite="por favor, obrigado, obrigada, agora",
        no="depois, mais tarde, amanhã, nem pensar",
        negations="não, nao, jamais, proibido, evite",
        idioms="não esqueça, não se esqueça, não te esqueças, não esquece, não deixe de",
        but="mas, só, apenas",
        joins="e",
        nothing="nada, coisa alguma",
        anything_else="mais alguma coisa, algo mais",
        verbs={
            "send": "encaminh*, escrev*",
            "delete": "apag*, exclu*, remov*",
            "pay": "pagu*",
            "share": "partilh*, convid*",
            "book": "agend*",
            "create": "crie, cria, adicion*, salv*",
            "update": "mude, alter*, atualiz*",
        },
    ),
    Language(  # French
        yes="oui, ouais, d'accord, bien sûr, vas y, allez y, fais le, faites le, ça marche, ça me va, parfait, "
        "volontiers, entendu, je confirme, pas de problème, envoie le, envoie, envoyez le",
        polite="s'il te plaît, s'il vous plaît, s'il te plait, s'il vous plait, stp, svp, merci, maintenant",
        no="non, plus tard, demain, attends",
        clause_negations="pas, jamais, rien, aucun, aucune, interdit, évite",
        idioms="n'oublie pas, n'oubliez pas, n'hésite pas, n'hésitez pas, ne pas oublier, pas de problème",
        but="mais, seulement, plutôt",
        joins="et, puis, qu'*",
        nothing="rien, ne",
        anything_else="autre chose",
        verbs={
            "send": "envo*, n'envo*, répond*, écri*, transmet*",
            "delete": "supprim*, effac*, n'effac*",
            "pay": "paie, paye*, achèt*",
            "share": "partag*",
            "book": "réserv*",
            "create": "crée*, ajout*, enregistr*",
            "update": "modifi*, déplac*",
        },
    ),
    Language(  # German
        yes="ja, jawohl, klar, na klar, gerne, gern, natürlich, einverstanden, in ordnung, mach das, mach es, "
        "passt, klingt gut, genau, leg los, schick es, schick sie, sende es",
        polite="bitte, danke, jetzt, ab",
        no="nein, nee, nö, später, morgen, warte",
        clause_negations="nicht, nichts, nie, niemals, kein*, verboten",
        idioms="vergiss nicht, vergessen sie nicht, nicht vergessen, kein problem",
        but="aber, sondern, nur",
        joins="und, dass",
        nothing="nichts, etwas",
        anything_else="noch etwas, sonst noch",
        verbs={
            "send": "schick*, sende, senden, schreib*, antwort*, leite",
            "delete": "lösch*, entfern*",
            "pay": "zahl*, bezahl*, überweis*",
            "share": "teile, teilen, einlad*",
            "book": "buche*, reservier*",
            "create": "erstell*, füge, speicher*",
            "update": "änder*, verschieb*",
        },
    ),
    Language(  # Italian
        yes="sì, si, certo, certamente, va bene, d'accordo, vai, procedi, fallo, perfetto, confermo, invialo, "
        "inviala, mandalo",
        polite="per favore, grazie, pure, ora",
        no="dopo, più tardi, domani, aspetta",
        negations="non, vietato",
        idioms="non dimenticare, non dimenticarti, non scordare, non esitare",
        but="ma, però, invece",
        joins="che",
        nothing="niente, nulla, mai",
        anything_else="qualcos'altro",
        verbs={
            "send": "invia*, rispond*, scriv*, inoltr*",
            "delete": "cancella*, rimuov*",
            "pay": "acquist*",
            "share": "condivid*",
            "book": "prenot*",
            "create": "aggiung*",
            "update": "aggiorn*, sposta*",
        },
    ),
    Language(  # Dutch
        yes="ja, jazeker, zeker, graag, prima, goed, is goed, akkoord, oké, natuurlijk, doe maar, ga je gang, "
        "klinkt goed, stuur maar",
        polite="alsjeblieft, alstublieft, bedankt, dank je, hoor",
        no="nee, straks, wacht, laat maar",
        clause_negations="niet, niets, niks, nooit, geen",
        idioms="vergeet niet, niet vergeten, geen probleem",
        but="maar, alleen",
        joins="dat",
        nothing="niets, niks, iets",
        anything_else="nog iets",
        verbs={
            "send": "stuur*, sturen, verstu*, beantwoord*",
            "delete": "verwijder*",
            "pay": "betaal*, koop",
            "share": "deel, delen",
            "book": "boek*",
            "create": "maak, voeg",
            "update": "wijzig*, verander*",
        },
    ),
    Language(  # Russian
        yes="да, ага, угу, конечно, хорошо, ладно, ок, окей, давай, давайте, согласен, согласна, подтверждаю, "
        "отправляй, отправь, отправляйте, действуй, продолжай, можно, отлично",
        polite="пожалуйста, спасибо",
        no="нет, потом, позже, завтра, подожди, отмена",
        negations="не, никогда, нельзя, ничего, запрещ*",
        idioms="не забудь*, не забыва*",
        but="но, а, только",
        joins="и, что, чтобы",
        nothing="ничего",
        anything_else="что нибудь ещё, что то ещё, что то еще",
        verbs={
            "send": "отправ*, пошли*, посыл*, перешли*, напиш*, пиши*, ответ*",
            "delete": "удал*, сотри*",
            "pay": "оплат*, перевед*, купи*",
            "share": "подели*, приглас*",
            "book": "заброн*, закаж*",
            "create": "созда*, добав*, сохран*",
            "update": "измени*, обнов*, перенес*",
        },
    ),
    Language(  # Ukrainian
        yes="так, звісно, звичайно, добре, гаразд, давай, згоден, згодна, підтверджую, надсилай, надішли, "
        "відправляй, продовжуй",
        polite="будь ласка, дякую",
        no="ні, потім, пізніше, зачекай",
        negations="ніколи, нічого, заборон*",
        but="але, лише, тільки",
        joins="і, та, що, щоб",
        nothing="нічого",
        anything_else="щось ще",
        verbs={
            "send": "надішл*, надсил*, надісл*, відправ*, відпов*",
            "delete": "видал*",
            "pay": "сплат*",
            "share": "поділ*, запрос*",
            "book": "замов*",
            "create": "створ*, додай*",
            "update": "змін*, онов*",
        },
    ),
    Language(  # Polish
        yes="tak, jasne, pewnie, oczywiście, dobrze, dobra, okej, zgoda, zgadzam się, potwierdzam, śmiało, "
        "zrób to, wyślij, wysyłaj",
        polite="proszę, poproszę, dziękuję, dzięki",
        no="później, potem, jutro, czekaj",
        negations="nie, nigdy, zabraniam",
        idioms="nie zapomnij",
        but="ale, tylko",
        joins="oraz, że, żeby*",
        nothing="nic, niczego",
        anything_else="coś jeszcze",
        verbs={
            "send": "wyśl*, wysył*, wysła*, prześl*, napisz*, odpowie*, odpisz*",
            "delete": "usuń*, usuw*, skasuj*",
            "pay": "zapła*, przelej*",
            "share": "udostępn*, zaproś*",
            "book": "zarezerw*, zamów*",
            "create": "utwórz*, dodaj*, zapisz*",
            "update": "zmień*, przenieś*",
        },
    ),
    Language(  # Turkish
        yes="evet, tamam, olur, tabii, tabii ki, tabi, elbette, peki, onaylıyorum, devam et, gönder, yap, uygun",
        polite="lütfen, teşekkürler, teşekkür ederim",
        no="hayır, yok, sonra, yarın, bekle",
        clause_negations="asla, sakın, hiçbir, istemiyorum, olmaz, gönderme, göndermeyin, yollama, yazma, silme, "
        "silmeyin, paylaşma, yapma, yapmayın, değiştirme",
        idioms="sakın unutma, asla unutma",
        but="ama, fakat, sadece",
        joins="ve",
        nothing="hiçbir şey, hiçbir şeyi, bir şey",
        anything_else="başka bir şey",
        verbs={
            "send": "gönder*, yolla*, yanıtla*, yaz, ilet*",
            "delete": "sil, silin, silme*, kaldır*",
            "pay": "öde*",
            "share": "paylaş*, davet",
            "book": "rezervasyon, ayırt*",
            "create": "oluştur*, ekle*, kaydet*",
            "update": "değiştir*, güncelle*",
        },
    ),
    Language(  # Japanese
        yes="はい, ええ, うん, いいよ, いいですよ, いいですね, お願い, お願いします, おねがいします, どうぞ, 了解, "
        "もちろん, 進めて, 送って, 送信して, やって, そうして, オッケー, 問題ありません",
        polite="ください, 下さい, です, それで, よろしく, ありがとう",
        no="いいえ, いや, やめ, 後で, あとで, 待って, 結構, キャンセル",
        clause_negations="ないで, ないよう, ないこと, なくていい, "
        "禁止, だめ, ダメ, いけません, いけない, なりません, 送るな, "
        "するな, 消すな, たくない",
        idioms="忘れないで, 忘れないよう",
        but="でも, 代わりに",
        nothing="何も",
        anything_else="他に, ほかに",
        verbs={
            "send": "送信, 送, 返信, 伝え, 連絡",
            "delete": "削除, 消し, 消さ, 消す",
            "pay": "払, 振り込, 購入",
            "share": "共有, 招待",
            "book": "予約, 注文",
            "create": "作成, 追加",
            "update": "変更, 設定",
        },
    ),
    Language(  # Korean
        yes="네, 예, 응, 그래, 그래요, 좋아, 좋아요, 좋습니다, 물론, 물론이죠, 알겠습니다, 보내, 보내줘, 보내세요, "
        "진행해, 진행해줘, 진행하세요, 그렇게 해, 부탁해요, 부탁합니다, ㅇㅇ",
        polite="주세요, 줘, 감사합니다, 고마워",
        no="아니, 싫, 나중에, 잠깐, 취소, 됐어",
        clause_negations="지 마, 지마, 지 말, 지말, 금지, 안 돼, 안돼, 안 됩",
        idioms="잊지 마, 잊지마, 잊지 말, 잊지말",
        but="하지만, 대신",
        nothing="아무것도, 세요",
        anything_else="더 필요",
        verbs={
            "send": "보내, 전송, 답장, 전달",
            "delete": "삭제, 지워, 지우",
            "pay": "결제, 송금, 구매",
            "share": "공유, 초대",
            "book": "예약, 주문",
            "create": "만들, 추가, 저장",
            "update": "변경, 수정, 바꿔",
        },
    ),
    Language(  # Hindi
        yes="हाँ, हां, हा, जी, जी हाँ, ठीक है, ज़रूर, जरूर, बिल्कुल, बिलकुल, भेज दो, भेज दीजिए, भेजो, कर दो, करो, "
        "haan, haa, ji, theek hai, thik hai, bilkul, zaroor, bhej do, kar do",
        polite="कृपया, धन्यवाद, शुक्रिया",
        no="बाद में, रुको, रहने दो, baad mein",
        clause_negations="मत, नहीं, न, nahi, nahin, mat bhej*, mat kar*",
        idioms="मत भूल*, न भूल*, भूलना मत, भूलना नहीं",
        but="लेकिन, बल्कि, सिर्फ",
        joins="और, कि",
        nothing="कुछ, कुछ भी",
        anything_else="कुछ और, और कुछ",
        verbs={
            "send": "भेज*, जवाब, bhej*",
            "delete": "हटा*, मिटा*, डिलीट",
            "pay": "भुगतान, खरीद*",
            "share": "साझा, शेयर",
            "book": "बुक",
            "create": "बना*, जोड़*",
            "update": "बदल*",
        },
    ),
    Language(  # Arabic
        yes="نعم, أجل, اجل, أيوه, ايوه, حسنا, طيب, تمام, موافق, أكيد, اكيد, بالتأكيد, طبعا, تفضل, أرسل, ارسل, أرسله, "
        "أرسلها, لا بأس",
        polite="من فضلك, لو سمحت, شكرا",
        no="كلا, لاحقا, بعدين, انتظر",
        negations="لا, ولا, لن, ممنوع, إياك, عدم",
        idioms="لا تنس*, ولا تنس*, لا تتردد, لا بأس",
        but="لكن, ولكن, بل",
        joins="ثم, أن, أنني",
        nothing="أي شيء, شيئا",
        anything_else="شيء آخر",
        verbs={
            "send": "أرسل*, ارسل*, ترسل*, إرسال, ابعث*, رد",
            "delete": "احذف*, تحذف*, حذف, امسح*",
            "pay": "ادفع*, تدفع*, اشتر*",
            "share": "شارك*, تشارك*",
            "book": "احجز*",
            "create": "أنشئ*, أضف*, احفظ*",
            "update": "عدل*, حدث*",
        },
    ),
    Language(  # Indonesian
        yes="ya, iya, boleh, baik, baiklah, oke, tentu, tentu saja, setuju, silakan, silahkan, lanjut, lanjutkan, "
        "kirim, kirimkan",
        polite="tolong, terima kasih, makasih, saja, aja, dong",
        no="nanti, besok, tunggu, batal, nggak, gak",
        negations="jangan, tidak, dilarang, tak usah, tak boleh",
        idioms="jangan lupa, jangan ragu",
        but="tapi, tetapi, hanya",
        joins="lalu, bahwa",
        nothing="apa pun, apapun, apa apa",
        anything_else="ada lagi, ada yang lain",
        verbs={
            "send": "kirim*, mengirim*, balas*",
            "delete": "hapus*, menghapus*",
            "pay": "bayar*, beli",
            "share": "bagikan, undang",
            "book": "pesankan",
            "create": "buat*, tambah*, simpan",
            "update": "ubah, ganti, perbarui",
        },
    ),
    Language(  # Vietnamese
        yes="có, vâng, dạ, ừ, được, đồng ý, đúng, đúng rồi, chắc chắn, tất nhiên, gửi đi, cứ gửi, làm đi, tiếp tục",
        polite="ạ, nhé, nha, đi, cảm ơn, vui lòng",
        no="thôi, để sau, khoan",
        negations="đừng, không, cấm, chớ",
        idioms="đừng quên, không quên, được không",
        but="nhưng, chỉ",
        joins="và, rằng",
        nothing="gì, gì cả, gì hết, bất cứ thứ gì",
        anything_else="gì nữa, gì khác",
        verbs={
            "send": "gửi, trả lời, nhắn",
            "delete": "xóa, xoá",
            "pay": "thanh toán, chuyển tiền, mua",
            "share": "chia sẻ, mời",
            "book": "đặt",
            "create": "tạo, thêm, lưu",
            "update": "sửa, đổi, cập nhật",
        },
    ),
)
LANGUAGES = (ENGLISH, *OTHERS)

//! The words that carry no subject, language by language. All are written folded.

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_stemmers::Algorithm;

/// A row of [`LANGUAGES`].
pub type Language = usize;
pub const ENGLISH: Language = 0;
/// The rows before this one share the Latin script, and are told apart by their function words.
pub const RUSSIAN: Language = 10;
pub const GREEK: Language = 11;

/// Each language's stemmer, and its function words and greetings.
pub const LANGUAGES: [(Algorithm, &str); 12] = [
    (
        Algorithm::English,
        "a about above after again against all also am an and any anything are aren't as at be because been before \
         being below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't done \
         down during each either else ever few for from further had hadn't has hasn't have haven't having he her here \
         hers herself him himself his how i if in into is isn't it its itself just me might mine more most much must my \
         myself no nor not of off on once only or other our ours ourselves out over same shall she should shouldn't so \
         some something such than that the their theirs them themselves then there these they this those through to \
         too under until up us very was wasn't we were weren't what when where whether which while who whom whose why \
         will with won't would wouldn't you your yours yourself hello hi hey thanks thank thx please ok okay yes yeah \
         yep nope bye goodbye cheers lol haha oh wow hmm whats im ive dont",
    ),
    (
        Algorithm::Spanish,
        "a al algo como con cual cuando cuanto de del donde el ella ellos en era es esa ese eso esta estan este esto \
         estoy fue ha hay he la las le les lo los mas me mi mis muy no nos o para pero por porque que quien se si sin \
         sobre son soy su sus te tengo tiene tu un una uno y ya yo hola gracias adios vale buenos buenas",
    ),
    (
        Algorithm::Portuguese,
        "a ao aos as com como da das de do dos e ela ele eles em era essa esse esta estao este estou eu foi ha isso \
         isto ja mais mas me meu meus minha minhas muito na nao nas no nos o onde os ou para pela pelo por porque qual \
         quando quanto que quem sao se sem seu sim sou sua tem tenho um uma voce ola oi obrigado obrigada tchau bom",
    ),
    (
        Algorithm::French,
        "a ai au aux avec ce ces cette comment dans de des du elle elles en est et etait il ils je la le les leur lui ma \
         mais me mes moi mon ne non nous on ont ou oui par pas pour pourquoi quand que quel quelle quels qui quoi sa se \
         ses son sont suis sur ta te tes ton tres tu un une vous y bonjour bonsoir salut merci",
    ),
    (
        Algorithm::German,
        "aber als am an auch auf aus bei bin bis das dass dem den der des die du ein eine einem einen einer er es fur \
         gegen habe haben hat hatte ich ihr ihre im in ist ja kann mein meine meinem meinen meiner mich mir mit nach \
         nein nicht noch oder sein seine sich sie sind soll uber um und vom von vor wann war warum was welche wer wie \
         wir wird wo zu zum zur hallo danke bitte tschuss guten",
    ),
    (
        Algorithm::Italian,
        "a ai al alla anche che chi ci come con cosa da dal dei del della di dove e era gli ha hanno ho i il in io la le \
         lei lo lui ma mi mia mie miei mio nel nella non o per perche piu qual quale quando questa questo se si sono su \
         sua suo tu un una uno ciao grazie buongiorno prego",
    ),
    (
        Algorithm::Dutch,
        "aan als ben bij dat de deze die dit een en er haar heb hebben heeft het hij hoe ik in is je kan maar met mij \
         mijn naar niet nog of om ook op over te uit van voor waar waarom wanneer was wat we welke wie ze zij zijn hoi \
         bedankt",
    ),
    (
        Algorithm::Swedish,
        "ar att av de den det du en ett for fran han har hon hur i inte jag kan med men mig min mina mitt nar och om pa \
         som till vad var vem vi hej tack",
    ),
    (
        Algorithm::Norwegian,
        "af at av de den der det du en er et for fra han har hun hva hvad hvem hvor hvordan i ikke jeg kan med meg men \
         mig min mine mit mitt og om pa som til var vi hei tak takk",
    ),
    (
        Algorithm::Finnish,
        "ei etta han ja jos kanssa kuka kun mika mita milloin mina minun missa mutta oli olen on ovat se kiitos",
    ),
    (
        Algorithm::Russian,
        "а без бы был была были было в во вот все вы где да для до его ее если есть же за и из или их к как какая какие \
         какои когда кто ли меня мне мое моего моеи мои мою моя мы на не нет но о об он она они от по почему при с сколько \
         со так там то ты у уже чем что это я привет спасибо пожалуиста пока здравствуите",
    ),
    (
        Algorithm::Greek,
        "αλλα απο για δεν ειναι η θα και με μου να ο οι ποιοσ ποτε που σε στη στο τα τη την τι το του γεια",
    ),
];

/// Function words elsewhere that are words or names in English, and so are no sign of a language.
const ALSO_ENGLISH: &str = "son die hat war den bin ben met men van ton pour comment come era pa ma la el al de da del \
                            con sin hay soy tack till min mit dove mia ella lei ai e o y um er est os das des fur";

/// English words so general that sharing one says little. A small workspace cannot learn that by counting.
const GENERAL: &str = "get got make made go going went take took give gave put use used want need like know think say \
    said tell told ask asked talk talked mention mentioned discuss discussed remember recall remind see look find try \
    trying help let keep thing things stuff kind type sort way ways lot many good great nice fine cool well sure really \
    right now still back even always never often usually maybe may likely actually new one time day today morning \
    evening night sounds perfect awesome sorry later soon doing happen happened owner conversation conversations chat chats discussion discussions summary summarize summarise earlier previously";

/// The same for Chinese, Japanese and Korean: particles, pronouns, question words and greetings.
pub const UNSPACED_FUNCTION: &str = "的了是我你您他她它们吗呢吧啊什么哪谁在有和也都很这那个对不好谢私何";
pub const KOREAN_FUNCTION: &str =
    "내 나 나는 내가 제 저 저는 우리 뭐 뭐야 무엇 무슨 어디 언제 누구 안녕 안녕하세요 고마워 고마워요 감사합니다 네 응";

/// "My" and its kin.
const POSSESSIVES: &str = "my our owner user mi mis meu minha mon ma mes mein meine meinem meinen meiner mio mia mijn \
                           min мои моя мое моего моеи мою";

/// Forms that no stemmer joins, each after its plain form.
const IRREGULAR: &str = "become became,begin began begun,bite bitten,break broke broken,bring brought,build built,\
    buy bought,catch caught,choose chose chosen,come came,dig dug,draw drew drawn,drink drank drunk,drive drove driven,\
    eat ate eaten,fall fell fallen,feed fed,feel felt,fight fought,find found,fly flew flown,forget forgot forgotten,\
    freeze froze frozen,get got gotten,give gave given,go went gone goes,grow grew grown,hang hung,hear heard,\
    hide hid hidden,hold held,keep kept,know knew known,lead led,learn learnt,lend lent,lose lost,make made,mean meant,\
    meet met,pay paid,ride rode ridden,run ran,say said,see saw seen,seek sought,sell sold,send sent,shoot shot,\
    show shown,sing sang sung,sit sat,sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,\
    swim swam swum,take took taken,teach taught,tell told,think thought,throw threw thrown,understand understood,\
    wake woke woken,wear wore worn,win won,write wrote written,child children kid kids,man men,woman women,\
    person people,foot feet,tooth teeth,mouse mice,wife wives,knife knives,mother mom mum mommy mummy,\
    father dad daddy,grandmother grandma granny,grandfather grandpa,favorite favourite favourites fave fav,\
    color colour colours,allergy allergic,photo pic pics,birthday bday";

#[derive(Clone, Copy, Default)]
pub struct Listed {
    /// A bit for each language in which it is a function word.
    pub function_in: u16,
    pub also_english: bool,
    pub general: bool,
    pub possessive: bool,
    pub plain_form: Option<&'static str>,
}

pub fn listed(folded: &str) -> Listed {
    static WORDS: LazyLock<HashMap<&str, Listed>> = LazyLock::new(|| {
        let mut words: HashMap<&str, Listed> = HashMap::new();
        let mut mark = |list: &'static str, change: &dyn Fn(&mut Listed)| {
            list.split(' ').for_each(|word| change(words.entry(word).or_default()));
        };
        for (language, (_, list)) in LANGUAGES.iter().enumerate() {
            mark(list, &|word| word.function_in |= 1 << language);
        }
        mark(ALSO_ENGLISH, &|word| word.also_english = true);
        mark(GENERAL, &|word| word.general = true);
        mark(POSSESSIVES, &|word| word.possessive = true);
        for (plain, forms) in IRREGULAR.split(',').filter_map(|row| row.split_once(' ')) {
            mark(forms, &|word| word.plain_form = Some(plain));
        }
        words
    });
    WORDS.get(folded).copied().unwrap_or_default()
}

/// The Latin-script language with the most function words here. English wins a tie.
pub fn detect(words: impl Iterator<Item = Listed>) -> Language {
    let mut votes = [0; RUSSIAN];
    for word in words.filter(|word| word.function_in != 0) {
        for (language, count) in votes.iter_mut().enumerate() {
            *count += u32::from(word.function_in >> language & 1) * if word.also_english { 1 } else { 3 };
        }
    }
    votes[ENGLISH] += 1;
    (0..RUSSIAN).rev().max_by_key(|&language| votes[language]).unwrap_or(ENGLISH)
}

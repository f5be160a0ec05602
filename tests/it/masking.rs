//! What counts as a password in a message, and what does not.

use crab_store::secret::{MASK, Masker};

use crate::support::*;

#[test]
fn a_password_is_masked_wherever_its_sentence_names_it() {
    let cases = [
        ("I always use {} as my password", "Tr0ub4dor&3"),
        ("{} is the wifi password.", "hunter22"),
        ("I changed my password to \"{}\", finally", "Summer2024!"),
        ("mi contraseña del banco es {}", "gato1234"),
        ("uso {} como senha", "benfica1904"),
        ("Mein WLAN-Passwort lautet {}.", "Sonne2020"),
        ("j'utilise {} comme mot de passe", "soleil#bleu"),
        ("мой пароль {}", "qwerty123"),
        ("我的密码是{}。", "abc12345"),
        ("my password:\n{}", "Password123"),
        ("the router takes {} by the way", "P@ssw0rd"),
        ("{} is my pin", "4821"),
        ("mi PIN es {}", "4821"),
        ("The PIN for the door is {}.", "004821"),
    ];
    for (sentence, password) in cases {
        assert_eq!(Masker::default().mask_prose(&sentence.replace("{}", password)), sentence.replace("{}", MASK));
    }
}

#[test]
fn measurements_names_addresses_and_code_are_kept() {
    for kept in [
        "The hinge pin is 3.5mm wide",
        "the pin is bent, the other pin is M6x20 and the long pin is 1200 mm",
        "the token is 3x larger, or the token is 2.5x larger, and a token is $0.002",
        "the password is 16-character, I think",
        "pin the 2027 plan",
        "I changed my password in 2024",
        "I forgot my Office365 password, and keep passwords in 1Password",
        "the password for Windows11 is on the router. I love my iPhone15!",
        "reset the password at https://Example.org/a?B1&c2 or mail Ana99@example.org, see Notes2.txt",
        "it does 4K@60Hz for US$100k, see Issue#1234, press Ctrl+Shift+F5, try Angular@17.0.1 or C++20",
        "run `Get&Set2x` in ~/Src/v2&up\n```\nlet flags = Mask1&Flag2\n```",
    ] {
        assert_eq!(Masker::default().mask_prose(kept), kept);
    }
    assert_eq!(Masker::default().mask("if Mask1&Flag2 then"), "if Mask1&Flag2 then");
}

#[test]
fn the_owner_is_told_and_still_answered() {
    let model = Model::start(usual);
    let home = Home::new(&model, "");
    let said = home.run(&["agent", "-m", "I always use Tr0ub4dor&3 as my password"]).ok();
    assert_eq!(said.out.trim(), "Echo: I always use [secret removed] as my password");
    assert_eq!(said.err.matches("I masked").count(), 1, "{}", said.err);
    let set = home.run(&["agent", "-m", "/remind tomorrow to try Tr0ub4dor&3"]).ok();
    assert!(set.out.starts_with("Reminder set") && set.err.contains("I masked"), "{}", set.err);
    assert!(home.places_holding("Tr0ub4dor").is_empty());
    assert!(!home.run(&["agent", "-m", "The hinge pin is 3.5mm wide"]).ok().err.contains("masked"));
}

//! Price sheets as people and spreadsheets write them.

use proptest::proptest;

use super::*;

const CLEAN: &str = "instance_type,region,on_demand,spot,fee,vcpus,memory_gib
big.one,north-1,1.008,0.3,0.25,16,1024
small.one,,0.192,,,4,7.5
";

fn read(text: &str) -> PriceSheet {
    read_sheet(text.as_bytes(), None).unwrap_or_else(|faults| panic!("{faults:?} in {text}"))
}

#[test]
fn what_a_spreadsheet_saves_reads_like_the_clean_file() {
    let clean = read(CLEAN).prices;
    let big = ListPrice {
        spot_by_zone: Default::default(),
        instance_type: "big.one".into(),
        region: "north-1".into(),
        on_demand: 1.008,
        spot: Some(0.3),
        fee: Some(0.25),
        vcpus: Some(16.0),
        memory_gib: Some(1024.0),
    };
    assert_eq!((&clean[0], clean[1].fee, clean[1].region.as_str()), (&big, None, ""));

    let german = "sep=;\r\nPreise für Dezember;;;\r\n;;;\r\n\
        Instance Type;REGION;On-Demand ($/h);Spot price;EMR fee;vCPU;Memory (GiB);Notiz;\r\n\
        Big.One ;North-1;1,008;$ 0,30;0,25;16;1.024;\"groß,\nteuer; selten\";\r\n\r\n small.one;;0,192 USD;n/a;-;4;7,5 GiB;;\r\nTotal;;1,2\r\n;;;\r\n";
    let sheet = read(german);
    assert_eq!(
        (&sheet.prices, sheet.ignored_columns, sheet.skipped_lines),
        (&clean, vec!["Notiz".to_owned()], vec![9])
    );

    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let quoted = CLEAN.replace("1024", "\"1,024\"").replace("0.192", "\"$1.92E-01\"").replace('\n', "\r");
    let twice = format!("\u{feff}{CLEAN}{CLEAN}");
    for bytes in [encoding_rs::WINDOWS_1252.encode(german).0.into_owned(), utf16, quoted.into(), twice.into()] {
        assert_eq!(read_sheet(&bytes, None).unwrap().prices, clean);
    }
}

#[test]
fn a_byte_that_is_not_text_is_refused_where_it_could_change_a_price() {
    let sheets =
        ["type,price (€)\nbig,1", "Prices in €\ntype,price\nbig,1", "type,price\nbig,1 €", "type,price\nbïg,1"];
    for sheet in sheets {
        let faults = read_sheet(&encoding_rs::WINDOWS_1252.encode(sheet).0, None).unwrap_err();
        assert!(faults[0].message.contains("save the sheet as CSV UTF-8"), "{sheet}: {faults:?}");
    }
    let unmarked: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(read_sheet(&unmarked, None).unwrap_err()[0].message.contains("save the sheet as CSV UTF-8"));
}

#[test]
fn without_a_fee_column_the_fee_is_not_given_unless_it_follows_from_vcpus() {
    let fees = |text: &str, each| -> Vec<_> {
        read_sheet(text.as_bytes(), each).unwrap().prices.iter().map(|price| price.fee).collect()
    };
    assert_eq!(fees("type,price,vcpus\na,1,4\nb,1,", None), [None, None]);
    assert_eq!(fees("type,price,vcpus\na,1,4\nb,1,", Some(0.01)), [Some(0.04), None]);
    assert_eq!(fees("type,price\na,1", Some(0.01)), [None]);
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_place() {
    let cases = [
        ("", "no header"),
        ("a.large,0.1", "no header"),
        ("PK\x03\x04\0", "save the sheet as CSV"),
        ("type,price\n", "no price below the header"),
        ("type,spot\na,1", "line 1: the header has no column `on_demand`"),
        ("type,price,on demand\na,1,2", "`price` and `on demand` both mean"),
        ("type,Price (€)\na,1", "`Price (€)` is not in US dollars an hour"),
        ("type,price per month\na,1", "not in US dollars an hour"),
        ("Prices in EUR\ntype,price\na,1", "line 1: `Prices in EUR` names another currency"),
        ("type;price\n\n\na;0,19 €", "line 4, column `price`: `0,19 €` is not in US dollars"),
        ("type,price,currency\na,1,CNY", "line 2, column `currency`"),
        ("type,price\na,-0.1", "line 2, column `price`: `-0.1` is negative"),
        ("type,price\na,1.2.3", "is not a number"),
        ("type,price\na,inf", "is not a number"),
        ("type,price\na,0,192", "line 2: has more cells"),
        ("type,price,spot\na,0,192", "far above the on-demand price"),
        ("type,price,note\na,1,\"open\nb,2,", "close its quotes"),
        ("type;price\na;0,5\nb;1.008", "line 3, column `price`: `1.008` reads as 1008"),
        ("type;price\na;0,5\nb;0.5\nc;1,008", "could be thousands or decimals"),
        ("type,price\na,1\nA,2", "line 3, column `type`: `A` has other values on line 2"),
        ("type,price\n,1", "an empty cell is not an instance type"),
        ("type,region,price\na,US East,1", "not a region's code"),
    ];
    for (text, words) in cases {
        let faults = read_sheet(text.as_bytes(), None).expect_err(text);
        assert!(faults[0].message.contains(words), "{text:?}: {faults:?}");
    }
}

#[test]
fn a_doubtful_column_region_or_zero_is_pointed_out() {
    let cases = [
        ("type,Region Name,price\na,US East (Ohio),1", "`Region Name` is ignored"),
        ("type,price,Spot (avg)\na,1,0.3", "`Spot (avg)` is ignored"),
        ("type,region,price\na,global,1", "region `global`"),
        ("type,region,price\na,us-east1,1", "region `us-east1`"),
        ("type,price\na,0", "`a` is $0"),
    ];
    for (text, words) in cases {
        assert!(matches!(&read(text).doubts(&["us-east-1"])[..], [only] if only.contains(words)), "{text}");
    }
    assert_eq!(read("type,Region Name,region,price\na,Ohio,us-east-2,1").doubts(&["us-east-1"]), [""; 0]);
}

proptest! {
    #[test]
    fn whatever_is_accepted_is_a_plausible_price(rows in "([ab€\"#]{0,2}[,;][-0-9.,e$'\" ]{0,8}\n){1,4}") {
        for price in read_sheet(format!("type,price\n{rows}").as_bytes(), None).map_or(Vec::new(), |it| it.prices) {
            assert!((0.0..IMPLAUSIBLE).contains(&price.on_demand), "{price:?}");
        }
    }
}

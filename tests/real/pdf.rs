//! PDFs, through the real `pdftotext`.

use omp_test_support::{calls, json, says};

use crate::scenario;

/// Two pages, of which the second is blank. Poppler rebuilds the table of objects that it lacks.
const PDF: &str = "%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R 4 0 R]/Count 2/MediaBox[0 0 200 200]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/Contents 5 0 R/Resources<</Font<</F 6 0 R>>>>>> endobj
4 0 obj <</Type/Page/Parent 2 0 R>> endobj
5 0 obj <</Length 39>> stream
BT /F 12 Tf 20 100 Td (Total: 42) Tj ET
endstream endobj
6 0 obj <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> endobj
trailer <</Root 1 0 R>>
";

#[test]
fn a_pdf_is_read_as_the_text_of_its_pages() {
    let read = |path| json!({"paths": [path]});
    let omp = scenario([calls("read", read("a.pdf")).calls("read", read("b.pdf")), says("Read.")])
        .with_file("a.pdf", PDF)
        .with_file("b.pdf", &PDF[..20]);
    omp.prompt("go");
    let results = omp.last_request().tool_results();
    assert_eq!(results[0], "[Page 1]\nTotal: 42\n[Page 2 has no text. It may be a picture.]\n");
    assert!(results[1].contains("`pdftotext` failed"), "{}", results[1]);
}

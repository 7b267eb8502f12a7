import pytest

from nearkin import Vectorizer, compare, search

UNRELATED = {
    "en": ("The dog and the cat are in the garden.", "The price of oil and gas is on the rise."),
    "de": ("Der Hund und die Katze sind im Garten.", "Der Preis und die Steuer sind gestiegen."),
    "fr": ("Le chien et le chat sont dans la cour.", "Le prix et la taxe sont en hausse."),
    "es": ("El perro y el gato están en la casa.", "El precio y la tasa están en alza."),
    "ru": ("Собака и кошка не спят на дворе.", "Цены и налоги не растут на рынке."),
    "sv": ("Hunden och katten är på en gård.", "Priset och skatten är på en topp."),
    "pl": ("Pies i kot nie bawią się na łące.", "Ceny i podatki nie zmienią się na wiosnę."),
}


@pytest.mark.parametrize("code", UNRELATED)
def test_function_words_do_not_make_texts_alike(code):
    assert Vectorizer().fit(UNRELATED[code]).language_ == code
    assert compare(*UNRELATED[code]).score == 0


def test_the_choice_is_told_and_can_be_overridden(notices):
    compare(*UNRELATED["de"])
    assert "German" in notices()
    assert compare(*UNRELATED["de"], language="English").score > 0.5


def test_a_query_takes_the_language_of_its_source():
    assert [hit.id for hit in search(UNRELATED["de"], "Katzen")] == [0]


def test_names_give_no_evidence():
    assert Vectorizer().fit(["Harbor Tools", "Van Dyke Paper", "Kestrel Labs"]).language_ == "en"


@pytest.mark.parametrize(
    "texts",
    [["cats for sale", "cat sale"], ["dog bites man", "men run"], ["Los Angeles", "Las Vegas"]],
)
def test_a_few_chance_words_do_not_leave_english(texts):
    assert Vectorizer().fit(texts).language_ == "en"


def test_blank_rows_do_not_hide_the_language():
    assert Vectorizer().fit(["", UNRELATED["de"][0]] * 64).language_ == "de"

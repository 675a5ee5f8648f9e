from openguardrails.provenance.words import words


def test_no_word_of_a_long_text_is_cut_or_lost():
    expected = [f"user{number}@example.com" for number in range(20_000)] + ["x" * 100_000]
    assert words(", ".join(expected)) == {word.encode() for word in expected}

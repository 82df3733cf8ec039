package edgespec

/** [range] indexes the source as Kotlin does, so `source.substring(range)` is what was removed. */
data class Span(val range: IntRange, val kind: String)

class Redaction internal constructor(json: Json, source: String) {
    val text: String = json.text("text")
    val spans: List<Span> = json.list<Json>("spans").map {
        val (start, end) = listOf("start", "end").map { key -> source.offsetByCodePoints(0, it.int(key)) }
        Span(start until end, it.text("kind"))
    }
}

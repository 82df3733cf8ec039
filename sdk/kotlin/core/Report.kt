package edgespec

/** A doubt for a person to check. [field] is a path into the record, such as `findings.0.count`. */
data class Flag(val field: String, val reason: String)

/** What was done or applied, in the note's words. */
data class Action(val quote: String, val rate: String?, val interval: String?)

/** A pest, fault or injury. docs/guide/reports.md says what each value means. */
class Finding internal constructor(val json: Json) {
    val name: String? = json.textOrNull("name")
    val isPresent: Boolean = json["status"] == "present"
    val stage: String? = json.textOrNull("stage")
    val part: String? = json.textOrNull("part")
    val severity: String? = json.textOrNull("severity")
    val count: Double? = json.numberOrNull("count")
    val unit: String? = json.textOrNull("unit")
    val low: Double? = json.numberOrNull("low")
    val bound: String? = json.textOrNull("bound")
    val outOf: Double? = json.numberOrNull("out_of")
    val percent: Double? = json.numberOrNull("percent")
    val alert: String? = json.textOrNull("alert")
    val threshold: Double? = json.numberOrNull("threshold")

    /** The template's choice, under its key for findings, such as `pest` or `fault`. */
    fun choice(key: String): String = json.textOrNull(key) ?: throw InputException("a finding has no $key")
}

class Record internal constructor(json: Json) {
    /** The template's fields, by key. One that the note doesn't state is null, and a date is YYYY-MM-DD. */
    val fields: Json = json.filterValues { it !is List<*> }
    val findings: List<Finding> = json.list<Json>("findings").map(::Finding)
    val notChecked: List<String> = json.list("not_checked")
    val actions: List<Action> =
        json.list<Json>("actions").map { Action(it.text("quote"), it.textOrNull("rate"), it.textOrNull("interval")) }
    val otherRemarks: List<String> = json.list("other_remarks")
}

/** What a note says of one block, machine or the like. */
open class Part internal constructor(json: Json) {
    val record: Record = Record(json.map("record"))

    /** The note's words for each value, by its path. */
    val evidence: Map<String, String> = json.map("evidence")
    val flags: List<Flag> = json.list<Json>("flags").map { Flag(it.text("field"), it.text("reason")) }
}

/** [json] is what `edgespec report --json` prints. If it has [parts], its own record holds only what they share. */
class Report private constructor(val json: Json) : Part(json) {
    val id: String? = json["id"]?.toString()
    val note: String = json.text("note")

    /** The whole report, in Markdown. */
    val text: String = json.text("report")

    /** The drafted sections, by key. */
    val prose: Map<String, String> = json.map("prose")
    val parts: List<Part> = json.list<Json>("parts").map(::Part)

    /** With those of its parts. */
    val allFlags: List<Flag> = (flags + parts.flatMap { it.flags }).distinct()

    /** One line, to keep. */
    fun toJson(): String = jsonText(json)

    companion object {
        /** Reads what [toJson] or the command wrote. */
        fun fromJson(text: String): Report = try {
            of(parseJson(text))
        } catch (error: Exception) {
            throw InputException("this is not a report's JSON (${error.message})")
        }

        internal fun of(json: Json) = Report(json)
    }
}

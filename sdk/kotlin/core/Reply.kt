package edgespec

/** Text in whole characters. A reply's pieces add up to its [Reply.text]. */
data class Piece(val text: String, val kind: Kind) {
    /** MARKUP is a thought's tags. */
    enum class Kind { ANSWER, THOUGHT, MARKUP }

    internal constructor(json: Json) : this(json.text("piece"), Kind.valueOf(json.text("kind").uppercase()))
}

enum class FinishReason { STOP, LENGTH, TOOL_CALLS }

/** [json] is what `edgespec run --json` prints. */
class Reply internal constructor(val json: Json, pieces: List<Piece>, val toolCalls: List<ToolCall>) {
    val text: String = json.text("text")

    /** The text without its thought. */
    val answer: String = pieces.filter { it.kind == Piece.Kind.ANSWER }.joinToString("") { it.text }
    val tokens: List<Int> = json.list<Long>("tokens").map(Long::toInt)
    val finishReason: FinishReason = FinishReason.valueOf(json.text("finish_reason").uppercase())
    val stats: Stats = Stats(json.map("stats"))

    /** The reply as the next message of its chat. */
    val message: Message get() = Message(Role.ASSISTANT, answer, toolCalls)
}

/** The commonest of a reply's figures. [json] has them all. */
class Stats internal constructor(val json: Json) {
    val promptTokens: Int = json.int("prompt_tokens")
    val completionTokens: Int = json.int("completion_tokens")
    val drafted: Int = json.int("drafted")
    val accepted: Int = json.int("accepted")
    val promptSeconds: Double = json.number("prompt_seconds")
    val decodeSeconds: Double = json.number("decode_seconds")

    /** Whether the tokens are those of plain decoding. */
    val exact: Boolean = json["exact"] == true
    val powerMode: String? = json.textOrNull("power_mode")
}

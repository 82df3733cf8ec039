package edgespec

import java.io.File

/** The options of a load, as in docs/reference/python.md. Null is the default, and [others] takes the rest by name. */
data class EngineOptions(
    val model: String? = null,
    val home: File? = null,
    val draft: String? = null,
    val threads: Int? = null,
    val context: Int? = null,
    val power: String? = null,
    val others: Json = emptyMap(),
) {
    internal fun asJson(): Json = mapOf(
        "model" to model,
        "home" to home,
        "draft" to draft,
        "threads" to threads,
        "context" to context,
        "power" to power,
    ) + others
}

/** The options of a reply, in the same way. */
data class GenerateOptions(
    val maxTokens: Int? = null,
    val system: String? = null,
    val temperature: Double? = null,
    val seed: Long? = null,
    val stop: List<String>? = null,
    val thinking: Boolean? = null,
    val schema: Json? = null,
    val tools: List<Json>? = null,
    val others: Json = emptyMap(),
) {
    internal fun asJson(): Json = mapOf(
        "max_tokens" to maxTokens,
        "system" to system,
        "temperature" to temperature,
        "seed" to seed,
        "stop" to stop,
        "thinking" to thinking,
        "schema" to schema,
        "tools" to tools,
    ) + others
}

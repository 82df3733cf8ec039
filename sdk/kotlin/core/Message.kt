package edgespec

enum class Role { SYSTEM, USER, ASSISTANT, TOOL }

/** One turn of a chat. The assistant's may have [toolCalls], and a tool's names the call that it answers. */
data class Message(
    val role: Role,
    val content: String,
    val toolCalls: List<ToolCall> = emptyList(),
    val toolCallId: String? = null,
) {
    internal fun asJson(): Json = mapOf(
        "role" to role.name.lowercase(),
        "content" to content,
        "tool_calls" to toolCalls.map(ToolCall::asJson).ifEmpty { null },
        "tool_call_id" to toolCallId,
    ).filterValues { it != null }
}

data class ToolCall(val id: String, val name: String, val arguments: Json) {
    internal constructor(json: Json) : this(json.text("id"), json.text("name"), json.map("arguments"))

    internal fun asJson(): Json =
        mapOf("id" to id, "type" to "function", "function" to mapOf("name" to name, "arguments" to jsonText(arguments)))
}

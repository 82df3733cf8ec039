package edgespec

import java.io.File
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout

/** Models, requests, and what Python made of them. test_kotlin.py writes it. */
val fixtures: Json = parseJson(File(System.getProperty("fixtures")).readText())

val PROMPT = fixtures.text("prompt")

/** Far longer than a test waits. */
val ENDLESS = GenerateOptions(maxTokens = 1_000_000)

fun options(model: String = "model") = EngineOptions(fixtures.text(model), File(fixtures.text("home")), threads = 1)

fun patiently(test: suspend CoroutineScope.() -> Unit) = runBlocking { withTimeout(300_000, test) }

fun withEngine(options: EngineOptions = options(), test: suspend CoroutineScope.(Engine) -> Unit) = patiently {
    Engine.open(options).use { test(it) }
}

suspend fun eventually(condition: suspend () -> Boolean) {
    while (!condition()) delay(20)
}

inline fun <reified T : Throwable> messageOf(work: () -> Unit): String {
    val error = runCatching(work).exceptionOrNull()
    if (error?.javaClass != T::class.java) throw AssertionError("wanted ${T::class.java.name}, but got $error", error)
    return error.message.orEmpty()
}

suspend fun Engine.mode() = generate(PROMPT, GenerateOptions(maxTokens = 3)).stats.powerMode

/** Whether this process or an engine's has a test model, or its packed copy, in memory. */
fun isModelMapped(): Boolean = (ProcessHandle.current().children().toList() + ProcessHandle.current()).any {
    val maps = runCatching { File("/proc/${it.pid()}/maps").readText() }.getOrDefault("")
    ".gguf" in maps || "/cache/packed/" in maps
}

package edgespec

import java.io.File
import java.nio.file.Files
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.take
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertNull
import org.junit.Assert.assertTrue
import org.junit.Test

class EngineTest {
    private val tokens = fixtures.map<Any?>("reply").list<Long>("tokens").map(Long::toInt)
    private val short = GenerateOptions(maxTokens = tokens.size)

    @Test
    fun `pieces add up to the reply that Python gives`() = withEngine(
        options().copy(draft = fixtures.text("draft"), others = mapOf("k" to 3)),
    ) { engine ->
        lateinit var reply: Reply
        val pieces = engine.stream(PROMPT, short) { reply = it }.toList()
        assertEquals(tokens, reply.tokens)
        assertEquals(fixtures.map<Any?>("reply")["text"], reply.text)
        assertTrue(pieces.size > 1)
        assertEquals(reply.text, pieces.joinToString("") { it.text })
        assertEquals(FinishReason.LENGTH, reply.finishReason)
        assertTrue(reply.stats.exact && reply.stats.accepted > 0)
        assertEquals(tokens, engine.generate(listOf(Message(Role.USER, PROMPT)), short).tokens)
    }

    @Test
    fun `a schema keeps its nulls and its characters`() = withEngine { engine ->
        for ((value, text) in listOf(null to "null", "é🍇" to "\"é🍇\"")) {
            assertEquals(text, engine.generate(PROMPT, GenerateOptions(schema = mapOf("const" to value))).answer)
        }
    }

    @Test
    fun `a tool is called, and its call goes back into the chat`() = withEngine { engine ->
        val tools = fixtures.list<Json>("tools")
        val chat = listOf(Message(Role.USER, PROMPT))
        val demand = mapOf("tool_choice" to "required", "parallel_tool_calls" to false)
        val reply = engine.generate(chat, GenerateOptions(tools = tools, others = demand))
        val call = reply.toolCalls.single()
        assertEquals(FinishReason.TOOL_CALLS, reply.finishReason)
        assertEquals("spray" to mapOf("rate" to "low"), call.name to call.arguments)
        val answered = chat + reply.message + Message(Role.TOOL, "done", toolCallId = call.id)
        val next = engine.generate(answered, GenerateOptions(maxTokens = 1, tools = tools))
        assertEquals(fixtures.int("answered_tokens"), next.stats.promptTokens)
    }

    @Test
    fun `a report and a redaction are those of Python`() = withEngine { engine ->
        val wanted = fixtures.map<Any?>("report")
        val given = mapOf("variety" to "Merlot")
        assertEquals(wanted, engine.report(wanted.text("note"), id = "a1", given = given, today = "2026-06-12").json)
        val source = fixtures.text("private")
        val redaction = engine.redact(source)
        assertEquals(fixtures["redacted"], redaction.text)
        assertEquals(fixtures["removed"], redaction.spans.map { listOf(source.substring(it.range), it.kind) })
    }

    @Test
    fun `a job ends with its coroutine`() = withEngine { engine ->
        val started = CompletableDeferred<Unit>()
        val reader = launch { engine.stream(PROMPT, ENDLESS).collect { started.complete(Unit) } }
        started.await()
        assertFalse(engine.trimMemory())
        reader.cancelAndJoin()
        assertEquals(2, engine.stream(PROMPT, ENDLESS).take(2).toList().size)
        eventually { engine.trimMemory() }
        assertEquals(tokens, engine.generate(PROMPT, short).tokens)
    }

    @Test
    fun `jobs from many threads, some cancelled, get their replies and leave nothing open`() = withEngine { engine ->
        fun sockets() = File("/proc/self/fd").listFiles()!!.count {
            runCatching { Files.readSymbolicLink(it.toPath()) }.toString().contains("socket:")
        }
        engine.mode()
        val before = sockets()
        List(30) { index ->
            async(Dispatchers.Default) {
                val count = 1 + index % 7
                when (index % 6) {
                    0 -> engine.stream(PROMPT, ENDLESS).first()
                    1 -> launch(start = CoroutineStart.UNDISPATCHED) { engine.generate(PROMPT, ENDLESS) }.cancel()
                    2 -> engine.trimMemory()
                    else -> assertEquals(tokens.take(count), engine.generate(PROMPT, GenerateOptions(count)).tokens)
                }
            }
        }.awaitAll()
        eventually { engine.trimMemory() && sockets() <= before }
    }

    @Test
    fun `a reply that the engine cuts short is an error`() = withEngine { engine ->
        for (stop in listOf<suspend () -> Unit>({ engine.suspend() }, { engine.close() })) {
            engine.resume()
            var pieces = 0
            var reply: Reply? = null
            messageOf<CancelledException> {
                engine.stream(PROMPT, ENDLESS) { reply = it }.collect { if (pieces++ == 0) stop() }
            }
            assertNull(reply)
        }
        assertTrue("closed" in messageOf<EdgespecException> { engine.generate(PROMPT) })
    }

    @Test
    fun `a suspended engine stays so until it is resumed, and keeps its readings`() = withEngine { engine ->
        engine.pushPowerState(PowerState(lowPower = true, thermalHeadroom = Double.NaN))
        assertTrue(isModelMapped())
        engine.suspend()
        assertFalse(isModelMapped())
        assertTrue(engine.trimMemory())
        messageOf<CancelledException> { engine.report("blk 7, no mites") }
        List(6) { launch { if (it % 2 == 0) engine.suspend() else engine.resume() } }.forEach { it.join() }
        assertEquals("saver", engine.mode())
    }

    @Test
    fun `bad input names its cause, and the engine goes on`() = withEngine { engine ->
        assertTrue("empty" in messageOf<InputException> { engine.report(" ") })
        assertTrue("max_tokens" in messageOf<InputException> { engine.generate(PROMPT, GenerateOptions(-5)) })
        assertTrue("NaN" in messageOf<InputException> { engine.generate(PROMPT, short.copy(temperature = Double.NaN)) })
        assertTrue("Object" in messageOf<InputException> { engine.report("blk 7", given = mapOf("date" to Any())) })
        val mistyped = short.copy(others = mapOf("topp" to 0.9))
        assertTrue("top_p" in messageOf<EdgespecException> { engine.generate(PROMPT, mistyped) })
        assertEquals(tokens, engine.generate(PROMPT, short).tokens)
    }

    @Test
    fun `a cut-off model is an error that names the file`() = patiently {
        assertTrue("coupé.gguf" in messageOf<EdgespecException> { Engine.open(options("cut_off")) })
    }

    @Test
    fun `an open that is cancelled leaves no engine`() = patiently {
        val opening = launch(start = CoroutineStart.UNDISPATCHED) { Engine.open(options()) }
        while (!isModelMapped()) Thread.sleep(20) // this thread is held, so the engine can't be handed over
        opening.cancelAndJoin()
        assertFalse(isModelMapped())
    }

    @Test
    fun `warnings reach the listener until it is taken away`() = patiently {
        val logs = mutableListOf<Pair<LogLevel, String>>()
        val damaged = options().copy(home = File(fixtures.text("damaged_home")))
        EdgespecLog.setListener { level, message -> logs += level to message }
        System.gc()
        Engine.open(damaged).use { it.mode() }
        EdgespecLog.setListener(null)
        assertTrue("$logs", logs.any { (level, message) -> level == LogLevel.WARNING && "abîmé" in message })
        logs.clear()
        Engine.open(damaged).use { it.mode() }
        assertEquals(emptyList<Any>(), logs)
    }
}

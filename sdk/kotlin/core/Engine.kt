package edgespec

import com.sun.jna.Pointer
import java.util.concurrent.atomic.AtomicInteger
import kotlin.concurrent.thread
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.FlowCollector
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.callbackFlow
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.last
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext

/**
 * A model with its drafter. Any thread may call it, and only [close] blocks the caller's.
 * Jobs take turns, and cancelling a coroutine cancels its job.
 */
class Engine private constructor(private val handle: Pointer) : AutoCloseable {
    private enum class State { LOADED, TRIMMED, SUSPENDED }

    private val lock = Mutex()
    private var state = State.LOADED
    private val runningJobs = AtomicInteger()

    /** The reply, piece by piece. Each collection asks anew, and calls [onReply] after its last piece. */
    fun stream(
        chat: List<Message>,
        options: GenerateOptions = GenerateOptions(),
        onReply: suspend (Reply) -> Unit = {},
    ): Flow<Piece> = streamOf(chat.map(Message::asJson), options, onReply)

    fun stream(
        prompt: String,
        options: GenerateOptions = GenerateOptions(),
        onReply: suspend (Reply) -> Unit = {},
    ): Flow<Piece> = streamOf(prompt, options, onReply)

    suspend fun generate(chat: List<Message>, options: GenerateOptions = GenerateOptions()): Reply =
        reply(chat.map(Message::asJson), options) {}

    suspend fun generate(prompt: String, options: GenerateOptions = GenerateOptions()): Reply =
        reply(prompt, options) {}

    /**
     * [template] is a built-in one's name or a file's path. [given] holds fields that are known already, by key.
     * [today] is the day of writing, as YYYY-MM-DD. [force] skips the check of the subject.
     */
    suspend fun report(
        note: String,
        template: String? = null,
        id: String? = null,
        given: Json? = null,
        today: String? = null,
        force: Boolean = false,
    ): Report {
        val options = mapOf("template" to template, "id" to id, "given" to given, "today" to today, "force" to force)
        return Report.of(events("report", options + ("note" to note)).last().map("result"))
    }

    suspend fun redact(text: String): Redaction =
        Redaction(events("redact", mapOf("text" to text)).last().map("result"), text)

    /** It doesn't wait for the model. */
    suspend fun pushPowerState(readings: PowerState) {
        withContext(Dispatchers.IO) { checked { edgespec_push_power_state(handle, jsonText(readings.asJson()), it) } }
    }

    /** Frees the models. Unfinished jobs, and new ones until [resume], throw [CancelledException]. */
    suspend fun suspend(): Unit = inTurn { enter(State.SUSPENDED) }

    /** Loads the models again if they were freed. The readings that were pushed still hold. */
    suspend fun resume(): Unit = inTurn { enter(State.LOADED) }

    /** Frees the models unless a job is running, and returns whether they are free. The next job loads them again. */
    suspend fun trimMemory(): Boolean = inTurn {
        if (state == State.LOADED && runningJobs.get() == 0) enter(State.TRIMMED)
        state != State.LOADED
    }

    /** As [suspend], but for good. It blocks for the pass in hand, so keep it off the thread that draws the screen. */
    override fun close() = library.edgespec_close(handle)

    // The lock is fair, and is taken before changing threads, so that calls take effect in the order of their making.
    private suspend fun <T> inTurn(work: () -> T): T = lock.withLock { withContext(Dispatchers.IO) { work() } }

    private fun enter(next: State) {
        checked { if (next == State.LOADED) edgespec_resume(handle, it) else edgespec_suspend(handle, it) }
        state = next
    }

    private fun streamOf(prompt: Any, options: GenerateOptions, onReply: suspend (Reply) -> Unit): Flow<Piece> =
        flow { onReply(reply(prompt, options, this)) }

    private suspend fun reply(prompt: Any, options: GenerateOptions, reader: FlowCollector<Piece>): Reply {
        val pieces = mutableListOf<Piece>()
        val calls = mutableListOf<ToolCall>()
        var result: Json = emptyMap()
        events("generate", options.asJson() + ("prompt" to prompt)).collect { event ->
            when {
                "piece" in event -> reader.emit(Piece(event).also(pieces::add))
                "tool_call" in event -> calls += ToolCall(event.map("tool_call"))
                "result" in event -> result = event.map("result")
            }
        }
        // Or a reply that was cut short would pass for a whole one.
        if (result["finish_reason"] == "cancelled") throw CancelledException("the engine was suspended or closed")
        return Reply(result, pieces, calls)
    }

    /** A job's events. The last is its result, and an error is thrown after those that came before it. */
    private fun events(task: String, arguments: Json): Flow<Json> = flow {
        lines(jsonText(arguments + ("task" to task))).collect { line ->
            val event = parseJson(line)
            if ("error" in event) throw errorOf(event)
            emit(event)
        }
    }

    private fun lines(request: String): Flow<String> = callbackFlow {
        val job = lock.withLock {
            if (state == State.TRIMMED) enter(State.LOADED)
            checked { edgespec_start(handle, request, it) }.also { runningJobs.incrementAndGet() }
        }
        // A thread of its own, as a wait in C can't be interrupted, and a cancelled coroutine shouldn't wait for it.
        thread(name = "edgespec job", isDaemon = true) {
            val outcome = runCatching { generateSequence { library.edgespec_next(job) }.forEach(::trySend) }
            library.edgespec_finish(job)
            runningJobs.decrementAndGet()
            channel.close(outcome.exceptionOrNull())
        }
        // Finishing it from here would free an event while that thread was reading it.
        awaitClose { library.edgespec_cancel(job) }
    }.buffer(Channel.UNLIMITED).flowOn(Dispatchers.IO)

    companion object {
        /** Loads a model that is on the device. If the coroutine is cancelled, the load ends and is then undone. */
        suspend fun open(options: EngineOptions = EngineOptions()): Engine {
            var opened: Engine? = null
            try {
                return withContext(Dispatchers.IO) {
                    Engine(checked { edgespec_open(jsonText(options.asJson()), it) }).also { opened = it }
                }
            } catch (cancellation: CancellationException) {
                withContext(NonCancellable + Dispatchers.IO) { opened?.close() }
                throw cancellation
            }
        }
    }
}

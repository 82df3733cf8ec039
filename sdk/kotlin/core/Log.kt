package edgespec

import com.sun.jna.Pointer

enum class LogLevel { INFO, WARNING, ERROR }

object EdgespecLog {
    private const val WARNING = 30
    private const val ERROR = 40

    // JNA frees a callback that nothing refers to.
    private var callback: CApi.LogCallback? = null

    /** Hands every engine's logs to [listener], which must not call an engine. Null drops them, as at the start. */
    @Synchronized
    fun setListener(listener: ((LogLevel, String) -> Unit)?) {
        val next = listener?.let(::Forwarder)
        library.edgespec_set_log(next, null)
        callback = next
    }

    private class Forwarder(private val listener: (LogLevel, String) -> Unit) : CApi.LogCallback {
        override fun invoke(level: Int, message: Pointer, userData: Pointer?) {
            val named = when {
                level >= ERROR -> LogLevel.ERROR
                level >= WARNING -> LogLevel.WARNING
                else -> LogLevel.INFO
            }
            listener(named, message.getString(0, ENCODING))
        }
    }
}

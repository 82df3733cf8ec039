package edgespec

/** Any failure. The message is one line that names the cause. */
open class EdgespecException(message: String, cause: Throwable? = null) : Exception(message, cause)

/** A job was given what it can't use, such as a note that is empty or off the subject. */
class InputException(message: String) : EdgespecException(message)

/** The engine was suspended or closed before the job was done. Its coroutine has not been cancelled. */
class CancelledException(message: String) : EdgespecException(message)

internal fun errorOf(event: Json): EdgespecException = when (event["kind"]) {
    "input" -> InputException(event.text("error"))
    "cancelled" -> CancelledException(event.text("error"))
    else -> EdgespecException(event.text("error"))
}

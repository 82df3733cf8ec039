package edgespec

import com.sun.jna.Callback
import com.sun.jna.Library
import com.sun.jna.Native
import com.sun.jna.Pointer
import com.sun.jna.ptr.PointerByReference

/** edgespec.h, for JNA. */
@Suppress("FunctionName")
internal interface CApi : Library {
    fun edgespec_open(options: String, error: PointerByReference): Pointer?
    fun edgespec_start(engine: Pointer, request: String, error: PointerByReference): Pointer?
    fun edgespec_next(job: Pointer): String?
    fun edgespec_cancel(job: Pointer)
    fun edgespec_finish(job: Pointer)
    fun edgespec_close(engine: Pointer)
    fun edgespec_push_power_state(engine: Pointer, readings: String, error: PointerByReference): Int
    fun edgespec_suspend(engine: Pointer, error: PointerByReference): Int
    fun edgespec_resume(engine: Pointer, error: PointerByReference): Int
    fun edgespec_set_log(callback: LogCallback?, userData: Pointer?)
    fun edgespec_free(error: Pointer)

    interface LogCallback : Callback {
        fun invoke(level: Int, message: Pointer, userData: Pointer?)
    }
}

internal const val ENCODING = "UTF-8"

internal val library: CApi by lazy {
    try {
        Native.load("edgespec", CApi::class.java, mapOf(Library.OPTION_STRING_ENCODING to ENCODING))
    } catch (error: UnsatisfiedLinkError) {
        throw EdgespecException("libedgespec can't be loaded; jna.library.path has to name the SDK's lib folder", error)
    }
}

/** Makes a call that can fail, and throws its error. */
internal fun <T : Any> checked(call: CApi.(error: PointerByReference) -> T?): T {
    val api = library
    val error = PointerByReference()
    val result = api.call(error)
    val text = error.value ?: return result ?: throw EdgespecException("out of memory")
    val message = text.getString(0, ENCODING)
    api.edgespec_free(text)
    throw EdgespecException(message)
}

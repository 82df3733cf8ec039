package edgespec

import java.io.File
import org.json.JSONArray
import org.json.JSONObject

/** A JSON object. Its values are null, [Boolean], [Long], [Double], [String], or lists and objects of those. */
typealias Json = Map<String, Any?>

internal fun jsonText(value: Json): String = wrapped(value).toString()

// org.json can wrap a map itself, but its builds disagree about nulls and other types.
private fun wrapped(value: Any?): Any = when (value) {
    null -> JSONObject.NULL
    is Map<*, *> -> JSONObject().apply { value.forEach { (key, one) -> put(key.toString(), wrapped(one)) } }
    is Collection<*> -> JSONArray().apply { value.forEach { put(wrapped(it)) } }
    is File -> value.absolutePath
    is Number -> value.also { if (!it.toDouble().isFinite()) throw InputException("$it is no JSON value") }
    is String, is Boolean, is JSONObject, is JSONArray -> value
    else -> throw InputException("a ${value.javaClass.name} is no JSON value")
}

internal fun parseJson(text: String): Json = plain(JSONObject(text))

private fun plain(value: JSONObject): Json = value.keys().asSequence().associateWith { plainValue(value.get(it)) }

private fun plainValue(value: Any): Any? = when (value) {
    is JSONObject -> plain(value)
    is JSONArray -> List(value.length()) { plainValue(value.get(it)) }
    is Int, is Long -> (value as Number).toLong()
    is Number -> value.toDouble()
    is String, is Boolean -> value
    else -> null
}

internal fun Json.text(key: String): String = get(key) as String

internal fun Json.textOrNull(key: String): String? = get(key) as? String

internal fun Json.int(key: String): Int = (get(key) as Number).toInt()

internal fun Json.number(key: String): Double = (get(key) as Number).toDouble()

internal fun Json.numberOrNull(key: String): Double? = (get(key) as? Number)?.toDouble()

@Suppress("UNCHECKED_CAST")
internal fun <T> Json.map(key: String): Map<String, T> = get(key) as Map<String, T>

/** Empty if there is none. */
@Suppress("UNCHECKED_CAST")
internal fun <T> Json.list(key: String): List<T> = (get(key) as? List<T>).orEmpty()

// The app that kotlin_api.py times. It prints a line at the first piece, and its figures after the last.
package bench

import edgespec.Engine
import edgespec.EngineOptions
import edgespec.GenerateOptions

suspend fun main(arguments: Array<String>) {
    val (model, threads, k, maxTokens, prompt) = arguments
    val times = mutableListOf(System.nanoTime())
    var tokens = emptyList<Int>()
    Engine.open(EngineOptions(model, threads = threads.toInt(), others = mapOf("k" to k.toInt()))).use { engine ->
        engine.stream(prompt, GenerateOptions(maxTokens.toInt())) { tokens = it.tokens }.collect {
            times += System.nanoTime()
            if (times.size == 2) println()
        }
    }
    val (opening, decoding) = listOf(times[1] - times[0], times.last() - times[1]).map { it / 1e9 }
    println("""{"tokens": $tokens, "opening": $opening, "decoding": $decoding}""")
}

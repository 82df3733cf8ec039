// Logs a field note, and shows its report. docs/guide/kotlin.md says how to run it.
package lognote

import edgespec.EdgespecException
import edgespec.Engine
import edgespec.EngineOptions
import edgespec.Report
import java.io.File
import java.time.LocalDate
import kotlin.system.exitProcess

suspend fun main(arguments: Array<String>) {
    if (arguments.size != 3) fail("usage: MODEL LOGBOOK NOTE")
    val (model, logbook, note) = arguments
    try {
        val report = Engine.open(EngineOptions(model)).use { it.report(note, today = LocalDate.now().toString()) }
        File(logbook).appendText(report.toJson() + "\n")
        show(report)
    } catch (error: EdgespecException) {
        fail("error: ${error.message}")
    }
}

fun show(report: Report) {
    println(report.text)
    val findings = report.parts.ifEmpty { listOf(report) }.flatMap { it.record.findings }
    val alerts = findings.filter { it.alert != null }.map { it.choice("pest") }
    println("Needs action: ${alerts.joinToString().ifEmpty { "nothing" }}")
    println("To check: ${report.allFlags.joinToString { it.field }.ifEmpty { "nothing" }}")
}

fun fail(message: String): Nothing {
    System.err.println(message)
    exitProcess(1)
}

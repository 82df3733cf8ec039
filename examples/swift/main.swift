// Writes a note's report. docs/guide/swift.md says how to run it.
import CEdgespec
import Foundation

struct Failure: Error { let message: String }

struct Report: Decodable {
    struct Flag: Decodable { let field, reason: String }
    let report: String
    let flags: [Flag]
}

struct Event: Decodable {
    let result: Report?
    let error: String?
}

/// Makes a call that takes JSON and gives a handle.
func handle(
    _ fields: [String: String],
    _ call: (String, UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) -> OpaquePointer?
) throws -> OpaquePointer {
    var error: UnsafeMutablePointer<CChar>?
    defer { edgespec_free(error) }
    if let made = call(String(decoding: try JSONEncoder().encode(fields), as: UTF8.self), &error) { return made }
    throw Failure(message: error.map { String(cString: $0) } ?? "out of memory")
}

/// It blocks, so an app calls it on a queue of its own, and keeps the engine for the next note.
func writeReport(model: String, note: String) throws -> Report {
    let engine = try handle(["model": model]) { edgespec_open($0, $1) }
    defer { edgespec_close(engine) }
    let job = try handle(["task": "report", "note": note]) { edgespec_start(engine, $0, $1) }
    defer { edgespec_finish(job) }
    while let line = edgespec_next(job) {
        let event = try JSONDecoder().decode(Event.self, from: Data(String(cString: line).utf8))
        if let report = event.result { return report }
        if let message = event.error { throw Failure(message: message) }
    }
    throw Failure(message: "the job gave no result")
}

do {
    let arguments = CommandLine.arguments
    guard arguments.count == 3 else { throw Failure(message: "give a model and a note") }
    let written = try writeReport(model: arguments[1], note: arguments[2])
    print(written.report)
    for flag in written.flags { print("Check \(flag.field): \(flag.reason)") }
} catch let failure as Failure {
    FileHandle.standardError.write(Data("error: \(failure.message)\n".utf8))
    exit(1)
}

package edgespec

import org.junit.Assert.assertEquals
import org.junit.Assert.assertNull
import org.junit.Assert.assertTrue
import org.junit.Test

class ReportTest {
    private val report = Report.fromJson(fixtures.text("in_parts"))

    @Test
    fun `each part has typed findings, actions and flags`() {
        val (third, fifth) = report.parts.map { it.record }
        assertEquals(listOf("3", 20L, null), listOf("block", "vines_checked", "date").map(third.fields::getValue))
        assertTrue("findings" !in third.fields)
        assertEquals(listOf(Action("sprayed sulfur", null, null)), fifth.actions)
        assertEquals(listOf("thrips"), fifth.notChecked)
        val (mealybug, botrytis) = third.findings
        assertEquals("mealybug", mealybug.choice("pest"))
        assertEquals(listOf(true, 4.0, "vines", 20.0), with(mealybug) { listOf(isPresent, count, unit, percent) })
        assertEquals(listOf("botrytis", false, null), with(botrytis) { listOf(name, isPresent, count) })
        assertNull(botrytis.alert)
        assertTrue(with(fifth.findings.single()) { threshold!! <= count!! && "threshold" in alert!! })
        assertEquals(listOf(Flag("block", "unsure")), report.parts[1].flags)
        assertEquals(emptyList<Flag>() to report.parts[1].flags, report.flags to report.allFlags)
        assertEquals("7", report.id)
    }

    @Test
    fun `a report that is kept reads back the same, and other text is refused`() {
        assertEquals(report.json, Report.fromJson(report.toJson()).json)
        for (text in listOf("", "{}", "[1]", report.toJson().dropLast(9))) {
            assertTrue("not a report" in messageOf<InputException> { Report.fromJson(text) })
        }
    }
}

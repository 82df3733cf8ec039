package edgespec

import android.content.BroadcastReceiver
import android.content.ComponentCallbacks
import android.content.ComponentCallbacks2
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import android.os.Build
import android.os.PowerManager
import edgespec.android.followDevice
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import org.junit.Assert.assertEquals
import org.junit.Assert.assertTrue
import org.junit.Test

private fun battery(vararg extras: Pair<String, Any>) = Intent(Intent.ACTION_BATTERY_CHANGED, mapOf(*extras))

private class Phone(val power: PowerManager = PowerManager()) : Context() {
    val receivers = mutableMapOf<BroadcastReceiver, IntentFilter>()
    val callbacks = mutableListOf<ComponentCallbacks>()
    private val sticky = battery("level" to 10, "scale" to 200, "plugged" to 0)

    override val applicationContext get() = this
    override fun getSystemService(name: String) = power.takeIf { name == POWER_SERVICE }

    override fun registerReceiver(receiver: BroadcastReceiver?, filter: IntentFilter) = sticky.also {
        receivers[receiver!!] = filter
        broadcast(it)
    }

    override fun unregisterReceiver(receiver: BroadcastReceiver) = require(receivers.remove(receiver) != null)
    override fun registerComponentCallbacks(callback: ComponentCallbacks) = require(callbacks.add(callback))
    override fun unregisterComponentCallbacks(callback: ComponentCallbacks) = require(callbacks.remove(callback))

    fun broadcast(intent: Intent) = receivers.forEach { (receiver, filter) ->
        if (filter.hasAction(intent.action)) receiver.onReceive(this, intent)
    }

    fun trim(level: Int) = (callbacks.single() as ComponentCallbacks2).onTrimMemory(level)
}

/** The engine is real, and Android's classes are stand-ins. */
class DeviceTest {
    private fun following(phone: Phone, version: Int = 34, test: suspend (Engine) -> Unit) = withEngine { engine ->
        Build.VERSION.SDK_INT = version
        val follower = launch { engine.followDevice(phone) }
        engine.reaches("saver") // the battery is at 5%
        phone.broadcast(battery("level" to 10, "scale" to 200, "plugged" to 2))
        test(engine)
        follower.cancelAndJoin()
        assertEquals(listOf(0, 0, null), listOf(phone.receivers.size, phone.callbacks.size, phone.power.listener))
    }

    private suspend fun Engine.reaches(wanted: String) = eventually { mode() == wanted }

    @Test
    fun `the battery, its saver and the heat set the mode`() = with(Phone()) {
        following(this) { engine ->
            engine.reaches("performance")
            for (isSaving in listOf(true, false)) {
                power.isPowerSaveMode = isSaving
                broadcast(Intent(PowerManager.ACTION_POWER_SAVE_MODE_CHANGED))
                engine.reaches(if (isSaving) "saver" else "performance")
            }
            broadcast(battery("level" to 9, "scale" to 10, "plugged" to 0))
            engine.reaches("balanced")
            broadcast(battery("present" to false, "level" to 0, "scale" to 100, "plugged" to 0))
            engine.reaches("performance")
            power.listener!!.onThermalStatusChanged(1)
            engine.reaches("balanced")
        }
    }

    @Test
    fun `headroom is asked for`() = following(Phone(PowerManager(headroom = 0.9f))) { it.reaches("balanced") }

    @Test
    fun `an old phone is asked nothing about heat`() =
        following(Phone(PowerManager(headroom = 0.9f)), version = 28) { it.reaches("performance") }

    @Test
    fun `a reading that comes after the engine is closed ends the following`() = with(Phone()) {
        following(this) { engine ->
            engine.close()
            broadcast(battery("level" to 1, "scale" to 2))
            eventually { receivers.isEmpty() }
        }
    }

    @Test
    fun `a shortage of memory frees the models until the next job`() = with(Phone()) {
        following(this) { engine ->
            trim(ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN)
            trim(ComponentCallbacks2.TRIM_MEMORY_RUNNING_LOW)
            delay(300)
            assertTrue(isModelMapped())
            val inBackground = { trim(ComponentCallbacks2.TRIM_MEMORY_BACKGROUND) }
            for (warn in listOf(inBackground, callbacks.single()::onLowMemory)) {
                warn()
                eventually { !isModelMapped() }
                engine.reaches("performance")
                assertTrue(isModelMapped())
            }
        }
    }
}

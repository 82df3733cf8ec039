package edgespec.android

import android.content.BroadcastReceiver
import android.content.ComponentCallbacks2
import android.content.Context
import android.content.Intent
import android.content.IntentFilter
import android.content.res.Configuration
import android.os.BatteryManager
import android.os.Build
import android.os.PowerManager
import edgespec.EdgespecException
import edgespec.Engine
import edgespec.PowerState
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.channels.awaitClose
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.callbackFlow
import kotlinx.coroutines.flow.conflate
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.merge
import kotlinx.coroutines.launch

// Android answers NaN if it is asked much more often, and the engine drops a reading after 30 seconds.
private const val HEADROOM_MILLISECONDS = 10_000L

/**
 * Until its coroutine is cancelled, gives the engine the battery's state and the heat, and has it free its models
 * when memory is short. It needs no permission. If it finds that the engine has been closed, it returns.
 */
suspend fun Engine.followDevice(context: Context) {
    val app = context.applicationContext
    val power = app.getSystemService(Context.POWER_SERVICE) as PowerManager
    try {
        coroutineScope {
            launch { memoryWarnings(app).collect { trimMemory() } }
            merge(battery(app, power), thermalStatus(power), thermalHeadroom(power)).collect { pushPowerState(it) }
        }
    } catch (_: EdgespecException) {
        // A reading may come at any moment, and must not end the app. The next job tells why the engine has gone.
    }
}

private fun battery(context: Context, power: PowerManager): Flow<PowerState> = callbackFlow {
    val receiver = object : BroadcastReceiver() {
        override fun onReceive(context: Context, intent: Intent) {
            val charge = if (intent.action == Intent.ACTION_BATTERY_CHANGED) chargeIn(intent) else PowerState()
            trySend(charge.copy(lowPower = power.isPowerSaveMode))
        }
    }
    // The battery's broadcast is sticky, so the present state comes at once.
    val filter = IntentFilter(Intent.ACTION_BATTERY_CHANGED)
    filter.addAction(PowerManager.ACTION_POWER_SAVE_MODE_CHANGED)
    context.registerReceiver(receiver, filter)
    awaitClose { context.unregisterReceiver(receiver) }
}.buffer(Channel.UNLIMITED)

private fun chargeIn(intent: Intent): PowerState {
    val hasBattery = intent.getBooleanExtra(BatteryManager.EXTRA_PRESENT, true)
    val level = intent.getIntExtra(BatteryManager.EXTRA_LEVEL, -1)
    val scale = intent.getIntExtra(BatteryManager.EXTRA_SCALE, -1)
    return PowerState(
        onBattery = hasBattery && intent.getIntExtra(BatteryManager.EXTRA_PLUGGED, 0) == 0,
        batteryPercent = if (hasBattery && level >= 0 && scale > 0) 100.0 * level / scale else -1.0,
    )
}

private fun thermalStatus(power: PowerManager): Flow<PowerState> = callbackFlow {
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.Q) {
        // It too is told the present state at once.
        val listener = PowerManager.OnThermalStatusChangedListener { trySend(PowerState(thermalStatus = it)) }
        power.addThermalStatusListener(listener)
        awaitClose { power.removeThermalStatusListener(listener) }
    } else {
        close()
    }
}.conflate()

private fun thermalHeadroom(power: PowerManager): Flow<PowerState> = flow {
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.R) {
        while (true) {
            emit(PowerState(thermalHeadroom = power.getThermalHeadroom(0).toDouble()))
            delay(HEADROOM_MILLISECONDS)
        }
    }
}

// From Android 14, only TRIM_MEMORY_UI_HIDDEN and TRIM_MEMORY_BACKGROUND still come, and the rest are deprecated.
@Suppress("DEPRECATION", "OVERRIDE_DEPRECATION")
private fun memoryWarnings(context: Context): Flow<Unit> = callbackFlow {
    val callbacks = object : ComponentCallbacks2 {
        override fun onTrimMemory(level: Int) {
            // A glance at another app isn't worth a reload.
            if (level >= ComponentCallbacks2.TRIM_MEMORY_RUNNING_CRITICAL &&
                level != ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN
            ) {
                trySend(Unit)
            }
        }

        override fun onLowMemory() {
            trySend(Unit)
        }

        override fun onConfigurationChanged(configuration: Configuration) = Unit
    }
    context.registerComponentCallbacks(callbacks)
    awaitClose { context.unregisterComponentCallbacks(callbacks) }
}.conflate()

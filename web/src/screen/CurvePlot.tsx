import { scaleLinear, scaleLog } from "d3-scale";
import type { Schemas } from "../api/client";
import { useWells } from "../plates/wells";
import { formatTick } from "../plots/axis";
import { formatValue } from "../shared/format";

const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE] = [260, 136, 44, 26, 8];
const STEPS = 60;

/** A dose curve. Each dot is a well, and a click opens it. */
export function CurvePlot({ curve }: { curve: Schemas["DoseCurve"] }) {
  const { here, openWell } = useWells();
  const { ec50, ec50_low: low, ec50_high: high, start, end, slope, time, unit } = curve;
  const points = curve.points.filter(({ dose }) => dose > 0);
  const doses = points.map(({ dose }) => dose);
  const responses = [...points.map(({ response }) => response), ...(curve.response === "percent" ? [0, 100] : [])];
  const [least, most] = doses.length ? [Math.min(...doses), Math.max(...doses)] : [1, 1];
  const x = scaleLog([least / 1.3, most * 1.3], [LEFT, WIDTH - EDGE]);
  const y = scaleLinear([Math.min(...responses), Math.max(...responses)], [HEIGHT - BOTTOM - EDGE, EDGE]);
  const fitted = ec50 != null && low != null && high != null && start != null && end != null && slope != null;
  const along = Array.from({ length: STEPS + 1 }, (_, step) => least * (most / least) ** (step / STEPS));
  const decades = x.ticks(20).filter((tick) => Number.isInteger(Number(Math.log10(tick).toFixed(6))));
  return (
    <figure className="screen-curve">
      <figcaption>
        <b>{[curve.treatment ?? curve.assay, time && `time ${time}`].filter(Boolean).join(", ")}</b>
        {fitted
          ? `EC50 ${formatValue(ec50)} ${unit ?? ""} (${formatValue(low)} to ${formatValue(high)})`
          : `No fit: ${curve.reason}`}
      </figcaption>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-label={`Dose curve of ${curve.treatment ?? curve.assay}`}>
        {y.ticks(3).map((tick) => (
          <g key={tick} transform={`translate(0 ${y(tick)})`}>
            <line x1={LEFT} x2={WIDTH} />
            <text x={LEFT - 4} dy="0.35em" textAnchor="end">
              {formatTick(tick)}
              {curve.response === "percent" && "%"}
            </text>
          </g>
        ))}
        {(decades.length > 1 ? decades : [...new Set([least, most])]).map((tick) => (
          <text key={tick} x={x(tick)} y={HEIGHT - BOTTOM + 8} textAnchor="middle">
            {formatTick(tick)}
          </text>
        ))}
        <text x={(LEFT + WIDTH) / 2} y={HEIGHT - 5} textAnchor="middle">
          {unit ? `Dose (${unit})` : "Dose, in the plate map's unit"}
        </text>
        <text transform={`translate(9 ${(HEIGHT - BOTTOM) / 2}) rotate(-90)`} textAnchor="middle">
          {curve.response === "percent" ? "Percent of control" : "Score"}
        </text>
        {fitted && (
          <>
            <rect x={x(low)} width={x(high) - x(low)} height={HEIGHT - BOTTOM} />
            <polyline
              points={along
                .map((dose) => `${x(dose)},${y(start + (end - start) / (1 + (ec50 / dose) ** slope))}`)
                .join(" ")}
            />
          </>
        )}
        {points.map(({ plate, well, dose, response }) => (
          <circle
            key={`${plate} ${well}`}
            cx={x(dose)}
            cy={y(response)}
            r={3.2}
            data-open={here?.plate === plate && here.well === well && here.time === time}
            onPointerUp={() => openWell({ plate, well, time })}
          >
            <title>{`${plate} ${well}: ${dose} ${unit ?? ""}`}</title>
          </circle>
        ))}
      </svg>
    </figure>
  );
}

import com.amazon.randomcutforest.config.TransformMethod;
import com.amazon.randomcutforest.parkservices.ThresholdedRandomCutForest;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.HashMap;

/**
 * AWS's thresholded Random Cut Forest, one for each server. Reads lines of a server, a time and
 * numbers, and prints a score and a grade for each. A grade above 0 is the forest's own alarm.
 */
public class Forest {
    static final int SHINGLE = 8;

    public static void main(String[] arguments) {
        var forests = new HashMap<String, ThresholdedRandomCutForest>();
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> {
            var cells = line.split(",");
            var point = Arrays.stream(cells).skip(2).mapToDouble(Double::parseDouble).toArray();
            var forest = forests.computeIfAbsent(cells[0], server -> forest(point.length));
            var result = forest.process(point, Long.parseLong(cells[1]));
            System.out.println(result.getRCFScore() + "," + result.getAnomalyGrade());
        });
    }

    static ThresholdedRandomCutForest forest(int numbers) {
        return ThresholdedRandomCutForest.builder()
                .dimensions(numbers * SHINGLE)
                .shingleSize(SHINGLE)
                .internalShinglingEnabled(true)
                .transformMethod(TransformMethod.NORMALIZE)
                .autoAdjust(true)
                .alertOnce(true)
                .randomSeed(0)
                .build();
    }
}
